"""Real Redis and MinIO servers on loopback, without root or Docker."""

import asyncio
import fcntl
import http.client
import os
import secrets
import shutil
import socket
import ssl
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self
from urllib.parse import quote

import platformdirs

from emdex.errors import Unavailable
from emdex_services.runtime.process import LOOPBACK, Process, free_port

# By the folder that they are installed in. `emdex up` needs only the first.
PACKAGES = {"servers": ["redis-server>=8,<9", "minio-server"], "seaweedfs": ["seaweedfs=4.18"]}


def program(name: str) -> Path:
    """The path of `redis-server`, `minio` or `weed`, installed from conda-forge on first use."""
    folder = "seaweedfs" if name == "weed" else "servers"
    return conda_program(name, folder, PACKAGES[folder])


def conda_program(name: str, folder: str, packages: Sequence[str]) -> Path:
    """A program of these packages, which are installed in that folder of the user's cache."""
    cache = platformdirs.user_cache_path("emdex", ensure_exists=True)
    prefix = cache / folder
    complete = prefix / "complete"
    with (cache / "servers.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                with ThreadPoolExecutor(1) as thread:  # the caller's may be running an event loop
                    thread.submit(asyncio.run, _install(prefix, packages)).result()
            except Exception as error:  # rattler's errors share no base class
                cause = str(error).partition("\n")[0]
                raise Unavailable(
                    f"{name} could not be fetched from conda-forge, which needs the network once: "
                    f"{cause}"
                ) from error
            complete.touch()
    return prefix / "bin" / name


async def _install(prefix: Path, packages: Sequence[str]) -> None:
    import rattler

    system = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=system)
    await rattler.install(records, prefix, show_progress=False)


class _Server(Process):
    port: int

    def start(self) -> Self:
        # Otherwise a stranger on the port would pass for our server being ready.
        if not self.running:
            try:
                socket.create_server((LOOPBACK, self.port)).close()
            except OSError as error:
                raise Unavailable(f"port {self.port}, meant for {self.name}, is in use") from error
        return super().start()


class RedisServer(_Server):
    """Durable, and never evicts. Without a `password`, a random one is made; `url` holds it."""

    def __init__(
        self,
        folder: str | Path,
        port: int | None = None,
        password: str | None = None,
        extra_args: Sequence[str] = (),
    ) -> None:
        self.folder = _private(folder)
        self.port = port or free_port()
        self.password = password or secrets.token_hex(16)
        self.url = f"redis://:{quote(self.password, safe='')}@{LOOPBACK}:{self.port}/0"
        config = self.folder / "redis.conf"
        config.touch(0o600)
        config.write_text(
            f"bind {LOOPBACK}\n"
            f"port {self.port}\n"
            f"dir {_quoted(str(self.folder))}\n"
            f"requirepass {_quoted(self.password)}\n"
            "maxmemory-policy noeviction\n"
            "appendonly yes\n"
            "appendfsync always\n"
            'save ""\n'
        )
        command = [str(program("redis-server")), str(config), *extra_args]
        super().__init__("Redis", command, self.folder / "redis.log", ready=self._answers)

    def _answers(self) -> bool:
        try:
            with (
                socket.create_connection((LOOPBACK, self.port), timeout=1) as connection,
                connection.makefile("rb") as replies,
            ):
                connection.sendall(f"AUTH {_quoted(self.password)}\r\nPING\r\n".encode())
                replies.readline()
                return replies.readline() == b"+PONG\r\n"  # -LOADING while it replays its log
        except OSError:
            return False


class MinioServer(_Server):
    """Without keys, random ones are made.

    It serves TLS if `folder/certs` holds `public.crt` and `private.key`.
    """

    def __init__(
        self,
        folder: str | Path,
        port: int | None = None,
        access_key: str | None = None,
        secret_key: str | None = None,
    ) -> None:
        self.folder = _private(folder)
        self.port = port or free_port()
        self.access_key = access_key or secrets.token_hex(8)
        self.secret_key = secret_key or secrets.token_hex(16)
        self._certs = self.folder / "certs"
        self._tls = (self._certs / "public.crt").exists()
        self.url = f"{'https' if self._tls else 'http'}://{LOOPBACK}:{self.port}"
        command = [
            *(str(program("minio")), "server", str(self.folder / "data"), "--quiet"),
            *("--address", f"{LOOPBACK}:{self.port}", "--certs-dir", str(self._certs)),
        ]
        env = {
            "PATH": os.defpath,
            "HOME": str(self.folder),
            "MINIO_ROOT_USER": self.access_key,
            "MINIO_ROOT_PASSWORD": self.secret_key,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
        }
        super().__init__("MinIO", command, self.folder / "minio.log", env, self._answers)

    def _answers(self) -> bool:
        connection = http.client.HTTPConnection(LOOPBACK, self.port, timeout=1)
        if self._tls:
            trust = ssl.create_default_context(cafile=self._certs / "public.crt")
            trust.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
            trust.check_hostname = False
            connection = http.client.HTTPSConnection(LOOPBACK, self.port, timeout=1, context=trust)
        try:
            connection.request("GET", "/minio/health/cluster")
            return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False
        finally:
            connection.close()


def _private(folder: str | Path) -> Path:
    path = Path(folder).absolute()
    path.mkdir(0o700, parents=True, exist_ok=True)
    return path


def _quoted(text: str) -> str:
    """Redis's quoting, for its configuration and its inline commands."""
    return '"' + "".join(f"\\x{byte:02x}" for byte in os.fsencode(text)) + '"'
