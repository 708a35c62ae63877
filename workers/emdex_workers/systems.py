"""The operating systems that servers run on."""

import sys

from emdex.errors import InvalidRequest


def require_unix(command: str) -> None:
    """Neither gunicorn nor Celery's pool of processes supports Windows."""
    if sys.platform == "win32":
        raise InvalidRequest(
            f"`emdex {command}` does not run on Windows: run it under WSL or in a container, "
            "and reach its gateway from here with --url"
        )
