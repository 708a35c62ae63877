import os
import subprocess
import sys

import pytest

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


def run(folder, setup=""):
    """The kernel's answer, and whether it came from the cache."""
    command = [sys.executable, "-B", "-c", RUN.format(setup)]
    env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    return subprocess.check_output(command, cwd=folder, env=env, text=True).split()


def test_the_cache_follows_callees_and_serves_a_read_only_install(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    assert run(tmp_path) == ["1", "0"]
    assert run(tmp_path, READ_ONLY) == ["1", "1"]
    (tmp_path / "callee.py").write_text(CALLEE.format(2))
    assert run(tmp_path) == ["2", "0"]


def test_compiling_is_announced_and_loading_is_not(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    listen = "from emdex.emd.compiling import listening\n"
    listen += "(ear := listening(lambda: print('!'))).__enter__()"
    assert [run(tmp_path, listen) for _ in range(2)] == [["!", "1", "0"], ["1", "1"]]


@pytest.mark.parametrize(
    ("line", "name"),
    [("from emdex.sizes import SIZE", "SIZE"), ("from emdex import (\n sizes,\n)", "sizes.SIZE")],
)
def test_the_cache_follows_imported_constants(tmp_path, line, name):
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(f"{line}\n{CALLEE.format(name)}")
    for size in ("1", "2"):
        (tmp_path / "sizes.py").write_text(f"SIZE = {size}")
        assert run(tmp_path) == [size, "0"]
