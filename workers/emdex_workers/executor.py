"""The cluster's executor: Celery messages out, replies back on a Redis list for each request."""

import logging
import secrets
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, cast

from cachetools import TTLCache, cached
from celery import Celery
from kombu.exceptions import KombuError
from structlog.contextvars import get_contextvars

from emdex.engine.engine import Engine
from emdex.errors import EmdexError, Unavailable, error_from
from emdex.jobs.work import pending
from emdex.schema.base import ErrorDetail
from emdex.schema.jobs import JobKind
from emdex.schema.system import WorkerInfo
from emdex.search.partition import by_preference
from emdex.search.tasks import A, Task
from emdex.settings import Settings
from emdex.stores.redis import redis_errors
from emdex_workers.app import INDEX_QUEUE, LOOK, RUN, WORK, make_app, query_queue, queue, reply_list
from emdex_workers.bucket import ClusterStore
from emdex_workers.presence import Presence, is_alive

log = logging.getLogger(__name__)

ANSWER_SECONDS = 120.0
_POLL_SECONDS = 0.1
_OVERDUE_SECONDS = 5.0  # then a task is sent again, to another worker if there is one
_GRACE_SECONDS = 5.0  # the last worker may be silent this long before searches fail
_MOST_QUEUED = 256  # wake-up messages; the queue's length is what index workers are scaled on
_MOST_LOST = 3  # workers that die under one task, which may be what kills them
_NO_WORKER = "no query worker is running: start one with `emdex worker --role query`"


@dataclass
class _Sent:
    body: str
    kind: str
    worker: str
    overdue: float
    lost: int = 0


class ClusterExecutor:
    deployment: Literal["cluster"] = "cluster"

    def __init__(self, store: ClusterStore, app: Celery) -> None:
        self.store, self._client, self.app = store, store.client, app
        self.presence = Presence(store.client)
        self._recent = cached(TTLCache(1, _POLL_SECONDS), lock=threading.Lock())(self._answering)

    def workers(self) -> list[WorkerInfo]:
        return self.presence.alive()

    def query_workers(self) -> Sequence[str]:
        return self._recent()

    def _answering(self) -> list[str]:
        heard = [(w, silence) for w, silence in self.presence.silences() if w.role == "query"]
        names = [worker.name for worker, silence in heard if is_alive(worker, silence)]
        names = names or [worker.name for worker, silence in heard if silence < _GRACE_SECONDS]
        if not names:
            raise Unavailable(_NO_WORKER)
        return names

    def wake(self, kind: JobKind) -> None:
        with suppress(EmdexError):  # workers also look for themselves, every few seconds
            if kind == "query":
                self._send(LOOK, query_queue(secrets.choice(self.query_workers())))
                return
            due = min(sum(job.due for job in pending(self.store)), _MOST_QUEUED)
            with redis_errors():
                queued = self._client.llen(INDEX_QUEUE) if due else 0
            for _ in range(due - queued):
                self._send(WORK, INDEX_QUEUE)

    def _send(self, name: str, to: str, *arguments: Any) -> None:
        try:
            with redis_errors():
                self.app.send_task(
                    name, arguments, queue=queue(to), argsrepr="()", ignore_result=True
                )
        except (KombuError, OSError) as error:
            raise Unavailable(f"Redis is not available: {error}") from None

    def run(self, tasks: Sequence[tuple[str, Task[A]]]) -> list[A]:
        request, began = secrets.token_hex(8), time.monotonic()
        waiting = {
            number: _Sent(
                task.model_dump_json(), type(task).__name__, worker, began + _OVERDUE_SECONDS
            )
            for number, (worker, task) in enumerate(tasks)
        }
        for number, sent in waiting.items():
            self._dispatch(request, number, sent)
        replies: dict[int, A] = {}
        while waiting:
            with redis_errors():
                popped = self._client.blpop([reply_list(request)], _POLL_SECONDS)
            if popped is None:
                if time.monotonic() - began > ANSWER_SECONDS:
                    raise Unavailable(f"the query workers did not answer in {ANSWER_SECONDS:g} s")
                self._send_again(request, waiting)
                continue
            label, outcome, body = cast(bytes, popped[1]).split(b" ", 2)
            if waiting.pop(number := int(label), None) is None:
                continue  # the slower of two workers
            if outcome == b"error":
                error = ErrorDetail.model_validate_json(body)
                raise error_from(error.code, error.message)
            replies[number] = tasks[number][1].reply.model_validate_json(body)
        return [replies[number] for number in range(len(tasks))]

    def _dispatch(self, request: str, number: int, sent: _Sent) -> None:
        request_id = get_contextvars().get("request_id")
        self._send(RUN, query_queue(sent.worker), sent.kind, sent.body, request, number, request_id)

    def _send_again(self, request: str, waiting: dict[int, _Sent]) -> None:
        workers, now = self.query_workers(), time.monotonic()
        for number, sent in waiting.items():
            if sent.worker in workers and now < sent.overdue:
                continue
            sent.lost += sent.worker not in workers
            if sent.lost >= _MOST_LOST:
                raise Unavailable(f"{sent.lost} query workers were lost during this request")
            # Every search picks the same stand-in, so that only one loads the partition.
            others = [worker for worker in workers if worker != sent.worker]
            late, sent.worker = sent.worker, by_preference(sent.worker, others or workers)[0]
            sent.overdue = now + 4 * _OVERDUE_SECONDS
            log.warning("task sent again", extra={"late_worker": late, "worker": sent.worker})
            self._dispatch(request, number, sent)

    def close(self) -> None:
        self.app.close()


def cluster_executor(settings: Settings) -> ClusterExecutor:
    """Connects to nothing until it is used."""
    return ClusterExecutor(ClusterStore(settings), make_app(settings))


def open_cluster(settings: Settings) -> Engine:
    executor = cluster_executor(settings)
    return Engine(executor.store, executor, settings)
