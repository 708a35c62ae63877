"""Put on a worker's PYTHONPATH, this makes some pictures slow to read and one of them deadly."""

import os
import signal
import sys
import time


def _spring(event, args):
    if event == "open" and isinstance(args[0], str | os.PathLike):
        name = os.fspath(args[0])
    elif event == "http.client.send" and isinstance(args[1], bytes):
        name = args[1].partition(b" HTTP/")[0].decode(errors="replace")
    else:
        return
    if name.endswith("killer.png"):
        os.kill(os.getpid(), signal.SIGKILL)
    if name.endswith(".slow.png"):
        time.sleep(0.05)


sys.addaudithook(_spring)
