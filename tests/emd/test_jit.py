import os
import subprocess
import sys

CALLEE = "from emdex.emd.jit import step\n@step\ndef answer():\n    return {}\n"
CALLER = """
from emdex.callee import answer
from emdex.emd.jit import kernel
@kernel
def ask():
    return answer()
"""
RUN = """
import emdex, tempfile
emdex.__path__.append(".")
{}
from emdex.caller import ask
print(ask(), len(ask.stats.cache_hits))
"""
# Permissions do not bind root, so this is how numba sees a disk that cannot be written.
READ_ONLY = "def refuse(*_, **__): raise PermissionError\ntempfile.TemporaryFile = refuse"


def test_the_cache_follows_callees_and_serves_a_read_only_install(tmp_path):
    def run(setup=""):
        command = [sys.executable, "-B", "-c", RUN.format(setup)]
        env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True).split()

    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    assert run() == ["1", "0"]
    assert run(READ_ONLY) == ["1", "1"]
    (tmp_path / "callee.py").write_text(CALLEE.format(2))
    assert run() == ["2", "0"]
