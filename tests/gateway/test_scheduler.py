import threading
import time

import pytest

from emdex.api.library import Library
from emdex.engine import collections
from emdex.jobs.schedule import schedule_after
from emdex.settings import Settings
from emdex_services.runtime import engine as scheduler
from emdex_services.runtime.engine import open_engine
from emdex_services.runtime.servers import RedisServer
from tests.deployments import wait_until


@pytest.fixture
def ticking(tmp_path, monkeypatch):
    """A scheduler and its Redis, neither started yet."""
    monkeypatch.setattr(scheduler, "TICK_SECONDS", 0.02)
    redis, stop = RedisServer(tmp_path / "redis"), threading.Event()
    with Library(engine := open_engine(tmp_path, Settings(redis_url=redis.url))) as library:
        thread = threading.Thread(target=scheduler.run_scheduler, args=(engine, stop))
        yield redis, library, thread
        stop.set()
        thread.join()


def test_it_outlasts_an_outage_and_says_so_once(caplog, ticking, pictures):
    redis, library, thread = ticking
    thread.start()
    wait_until(lambda: caplog.messages, 10)
    with redis:
        library.create_collection("often", pictures)
        # Only a schedule that is already stored may have seconds, and a minute is long to wait.
        every_second = schedule_after("* * * * * *", "UTC", time.time())
        collections._set_schedule(library.backend, "often", every_second)
        job = wait_until(lambda: next(library.jobs("often"), None), 10, "a scheduled job")
        said = caplog.messages
    assert job.kind == "index"
    assert sum(line.startswith("held up: Redis is not available") for line in said) == 1
