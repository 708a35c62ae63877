"""A real `emdex serve` on loopback."""

import json
import os

import urllib3

from emdex_services.runtime.process import Process, free_port
from tests.deployments import EMDEX

KEY, OLD_KEY, SEARCH_KEY = "manage-4f1c9a", "manage-old-77b2", "search-0d3e51"
TOKEN = "token-5be07d"


def environment(minio, **settings):
    """No setting is inherited, and S3 can only mean the test's own server."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("EMDEX_", "AWS_"))}
    own = {f"EMDEX_{name.upper()}": str(value) for name, value in settings.items()}
    return inherited | {"EMDEX_S3_ENDPOINT": minio.url} | own


class Gateway(Process):
    def __init__(self, folder, env, ready_at="/readyz", port=None):
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        command = [*EMDEX, "serve", "--port", str(self.port)]
        env = env | {"EMDEX_DATA": str(folder / "data")}
        super().__init__("gateway", command, folder / "log", env, lambda: self._answers(ready_at))

    def request(self, verb, path, headers=(), **options):
        headers = {"Authorization": f"Bearer {KEY}", **dict(headers)}
        with urllib3.PoolManager(retries=False, timeout=30) as pool:
            return pool.request(verb, self.url + path, headers=headers, **options)

    def log_lines(self):
        """After the address, every line must be JSON."""
        address, *lines = self.log.read_text().splitlines()
        assert address == f"Serving on {self.url}"
        return list(map(json.loads, lines))

    def _answers(self, path):
        try:
            return self.request("GET", path).status == 200
        except urllib3.exceptions.HTTPError:
            return False
