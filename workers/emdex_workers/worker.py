"""Running a worker of either role until it is told to stop."""

import logging
import os
import secrets
import socket
from contextlib import suppress
from typing import Any

from celery import signals
from celery.worker.consumer import Consumer
from celery.worker.state import maybe_shutdown

from emdex.errors import EmdexError
from emdex.schema.system import Role
from emdex.settings import Settings
from emdex_workers.app import queue
from emdex_workers.index_worker import IndexWorker
from emdex_workers.logs import log_as_json
from emdex_workers.periodic import PeriodicTasks
from emdex_workers.presence import BEAT_SECONDS
from emdex_workers.query_worker import QueryWorker
from emdex_workers.systems import require_unix

log = logging.getLogger(__name__)

_FORGET_SECONDS = 30.0


class PromptConsumer(Consumer):  # type: ignore[misc]
    """Tries Redis every second. Celery's own pauses grow to 30 s, and are not a setting."""

    def ensure_connected(self, conn: Any) -> Any:
        return conn.ensure_connection(
            interval_start=1, interval_step=0, interval_max=1, callback=maybe_shutdown
        )


def run_worker(role: Role, settings: Settings, concurrency: int | None = None) -> None:
    require_unix("worker")
    log_as_json()
    # Never the name of an earlier process, whose death this one's heartbeat would hide.
    name = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"
    worker = (IndexWorker if role == "index" else QueryWorker)(name, settings, concurrency)
    app, presence, periodic = worker.executor.app, worker.executor.presence, PeriodicTasks()
    app.conf.update(task_queues=[queue(worker.queue)], task_default_queue=worker.queue)
    worker.prepare()

    def join(**_: Any) -> None:
        periodic.every(BEAT_SECONDS[role], lambda: presence.beat(worker.info()))
        periodic.every(_FORGET_SECONDS, presence.forget_the_dead)
        worker.start(periodic)
        log.info("worker ready", extra={"worker": name, "role": role})

    def leave() -> None:
        periodic.stop()
        with suppress(EmdexError):
            presence.leave(name)
        worker.stop()

    signals.setup_logging.connect(lambda **_: None, weak=False)  # or Celery would replace ours
    signals.worker_ready.connect(join, weak=False)
    celery_worker = app.Worker(
        hostname=name,
        consumer_cls=PromptConsumer,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        **worker.options,
    )
    try:
        celery_worker.start()
    finally:
        leave()
    log.info("worker stopped", extra={"worker": name, "role": role})
    if celery_worker.exitcode:
        raise SystemExit(celery_worker.exitcode)
