"""Put on a worker's PYTHONPATH, this makes some pictures slow to read and one of them deadly.

A file whose mode is 000 or 200 fails for lack of permission or memory, even for root.
"""

import errno
import os
import signal
import sys
import time


def _spring(event, args):
    if event == "open" and isinstance(args[0], str | os.PathLike):
        name = os.fspath(args[0])
        mode = os.stat(name).st_mode & 0o777 if name.endswith(".png") else None  # noqa: PTH116
        if mode == 0:
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        if mode == 0o200:
            raise MemoryError
    elif event == "http.client.send" and isinstance(args[1], bytes):
        name = args[1].partition(b" HTTP/")[0].decode(errors="replace")
    else:
        return
    if name.endswith("killer.png"):
        os.kill(os.getpid(), signal.SIGKILL)
    if name.endswith(".slow.png"):
        time.sleep(0.05)


sys.addaudithook(_spring)
