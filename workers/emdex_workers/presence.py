"""Which workers are alive: each writes a heartbeat into one Redis hash."""

import json

import redis

from emdex.schema.system import Role, WorkerInfo
from emdex.stores.redis import redis_errors
from emdex_workers.app import query_queue

WORKERS = "emdex:workers"
BEAT_SECONDS: dict[Role, float] = {"query": 0.4, "index": 2.0}
_MISSED_BEATS = 4  # then a worker counts as lost
_FORGET_SECONDS = 60


class Presence:
    """Ages are measured on Redis's clock, so the machines' clocks need not agree."""

    def __init__(self, client: redis.Redis) -> None:
        self._client = client

    def beat(self, worker: WorkerInfo) -> None:
        with redis_errors():
            seconds, microseconds = self._client.time()
            beat = json.dumps([seconds + microseconds / 1e6, worker.model_dump()])
            self._client.hset(WORKERS, worker.name, beat)

    def leave(self, name: str) -> None:
        with redis_errors():
            self._client.hdel(WORKERS, name)
            self._client.unlink(query_queue(name))

    def silences(self) -> list[tuple[WorkerInfo, float]]:
        """Each worker, in order of name, with the seconds since it was last heard."""
        with redis_errors():
            pipeline = self._client.pipeline(transaction=False)
            pipeline.time()
            pipeline.hgetall(WORKERS)
            (seconds, microseconds), beats = pipeline.execute()
        now = seconds + microseconds / 1e6
        heard = (json.loads(beat) for _, beat in sorted(beats.items()))
        return [(WorkerInfo(**worker), now - then) for then, worker in heard]

    def alive(self) -> list[WorkerInfo]:
        return [worker for worker, silence in self.silences() if is_alive(worker, silence)]

    def forget_the_dead(self) -> None:
        for worker, silence in self.silences():
            if silence > _FORGET_SECONDS:
                self.leave(worker.name)


def is_alive(worker: WorkerInfo, silence: float) -> bool:
    return silence < _MISSED_BEATS * BEAT_SECONDS[worker.role]
