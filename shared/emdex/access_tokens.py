"""How a gateway without a key hands its token to the programs of its own user.

The token lies in a private file that is named after the gateway's socket, and that the gateway
keeps locked. So a file that a killed gateway left is ignored, whoever has the port now.
"""

import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile

from platformdirs import user_state_path

from emdex.errors import InvalidRequest

PARAMETER = "token"  # in the address that a gateway prints


@dataclass(frozen=True)
class LocalGateway:
    address: str
    token: str = field(repr=False)


def new_token() -> str:
    return secrets.token_hex(24)


def with_token(url: str, token: str | None) -> str:
    return f"{url}/?{PARAMETER}={token}" if token else url


def _path(address: str, port: int) -> Path:
    """Several machines may share a home folder."""
    return user_state_path("emdex") / "tokens" / f"{socket.gethostname()}-{address}-{port}"


@contextmanager
def published(token: str, address: str, port: int) -> Iterator[None]:
    """For the process that listens on this address and port."""
    import fcntl

    path, owner = _path(address, port), os.getpid()
    with ExitStack() as stack:
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            file = stack.enter_context(NamedTemporaryFile("w", dir=path.parent, delete=False))
            fcntl.flock(file, fcntl.LOCK_EX)
            print(token, file=file, flush=True)
            Path(file.name).replace(path)
        except OSError as error:
            raise InvalidRequest(
                f"cannot keep the gateway's token in {path.parent}: {error.strerror}; point "
                "XDG_STATE_HOME at a folder of yours, or set EMDEX_API_KEY"
            ) from None
        try:
            yield
        finally:
            # A forked worker also leaves through here, and a successor may have the name by now.
            with suppress(OSError):
                if os.getpid() == owner and os.path.samestat(path.stat(), os.fstat(file.fileno())):
                    path.unlink()


def find_gateway(host: str, port: int) -> LocalGateway | None:
    """This user's running gateway at a URL's host and port.

    Send its token to its `address` alone: `localhost` has two, and anyone may listen on the other.
    """
    is_local_name = host == "localhost" or host.endswith(".localhost")
    for address in ("127.0.0.1", "::1") if is_local_name else (host.strip("[]"),):
        with suppress(OSError), _path(address, port).open() as file:
            import fcntl  # not on Windows, which has no such file either

            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return LocalGateway(address, file.read().strip())
    return None
