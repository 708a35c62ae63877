"""What every store promises."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import redis
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from emdex.errors import Corrupt, InvalidRequest, StoreFull, Unavailable
from emdex.settings import Settings
from emdex.stores.embedded import EmbeddedStore
from emdex.stores.format import Record
from emdex.stores.redis import RedisStore
from emdex.stores.sqlite import FILE_NAME, SqliteStore
from emdex.stores.transaction import delete_all, read_record, transact
from emdex_services.runtime.process import free_port
from emdex_services.runtime.servers import RedisServer
from emdex_workers.connection import connect


@pytest.fixture(params=["sqlite", "redis", "sqlite and files"])
def store(request, tmp_path):
    if request.param == "sqlite":
        made = SqliteStore(tmp_path)
    elif request.param == "sqlite and files":
        made = EmbeddedStore.open(tmp_path)
    else:
        made = RedisStore(connect(Settings(redis_url=request.getfixturevalue("redis_server").url)))
    with closing(made):
        yield made
        delete_all(made, "")


class Counter(Record):
    value: int = 0


NAMES = st.sampled_from(["a", "a/1", "a/10", "a/2", "a0", "b/~", "b/*"])
VALUES = st.dictionaries(NAMES, st.none() | st.sampled_from([b"x", b"\0\xff", b"y" * 70_000]))


@hypothesis_settings(max_examples=25)
@given(commits=st.lists(st.tuples(VALUES, VALUES), max_size=8), after=NAMES | st.just(""))
def test_a_store_behaves_like_a_dict_with_compare_and_swap(store, commits, after):
    delete_all(store, "")
    model = {}
    for expect, write in commits:
        for expected in (expect, {name: model.get(name) for name in expect}):
            holds = all(model.get(name) == value for name, value in expected.items())
            mark = store.mark()
            assert store.commit(expected, write) == holds
            if not holds:
                assert store.mark() == mark
            elif any(model.get(name) != value for name, value in write.items()):
                assert store.mark() != mark
            if holds:
                model = {name: value for name, value in (model | write).items() if value}
            assert store.read([*model, "absent"]) == [*model.values(), None]
    for prefix in ("", "a/", "b/"):
        names = sorted(name for name in model if name.startswith(prefix) and name > after)
        assert store.names(prefix, after=after) == names
        assert store.names(prefix, after=after, limit=2) == names[:2]


def test_concurrent_transactions_lose_no_update(store):
    def add(transaction):
        for name in ("left", "right"):
            transaction.put(
                name, Counter(value=(transaction.get(name, Counter) or Counter()).value + 1)
            )

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: transact(store, add), range(60)))
    assert [read_record(store, name, Counter).value for name in ("left", "right")] == [60, 60]


def test_a_flipped_bit_or_a_later_format_is_refused(store):
    value = Counter(value=7).to_bytes()
    store.commit({}, {"bit": value.replace(b":7", b":6"), "later": value[:6] + b"\x63" + value[7:]})
    with pytest.raises(Corrupt, match="checksum"):
        read_record(store, "bit", Counter)
    with pytest.raises(Corrupt, match="later release"):
        read_record(store, "later", Counter)


@pytest.mark.parametrize("rule", ["+info", "-info"])
def test_a_nearly_full_redis_refuses_growth_but_takes_bookkeeping(tmp_path, rule):
    with RedisServer(tmp_path, extra_args=["--maxmemory", "20mb"]) as server:
        store = RedisStore(redis.Redis.from_url(server.url))
        with closing(store):
            store.client.execute_command("ACL", "SETUSER", "default", rule)
            with pytest.raises(StoreFull, match="maxmemory"):
                [store.commit({}, {f"blob/{n}": bytes(500_000)}, grows=True) for n in range(100)]
            assert len(store.names("blob/")) > 15
            assert store.commit({}, {"job": b"failed"})
            delete_all(store, "blob/")
            assert store.names("") == ["job"]


def test_an_unreachable_redis_is_unavailable_and_its_password_stays_secret():
    store = RedisStore(connect(Settings(redis_url=f"redis://:hunter2@127.0.0.1:{free_port()}")))
    with pytest.raises(Unavailable) as caught:
        store.read(["a"])
    assert "hunter2" not in str(caught.value)


def test_a_folder_that_cannot_hold_an_index_says_why(tmp_path):
    (tmp_path / "file").write_text("x")
    with pytest.raises(InvalidRequest, match="cannot keep an index"):
        SqliteStore(tmp_path / "file")
    (tmp_path / FILE_NAME).write_text("not a database, " * 100)
    with pytest.raises(Corrupt, match="not a database"):
        SqliteStore(tmp_path)
