"""A cluster's records: Redis strings, with a sorted set of their names for listing."""

import secrets
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import redis

from emdex.errors import StoreFull
from emdex.stores.base import Store, StoreUnavailable, Values, name_range

PREFIX = "emdex:value:"
NAMES = "emdex:names"
# Above this share of maxmemory only bookkeeping is written, so jobs can end and searches run.
FULL_AT = 0.8
# What is kept free for that on a server that does not tell its maxmemory.
SPARE_BYTES = 4 << 20
_TRIAL, _MARK = "emdex:trial", "emdex:mark"

# KEYS: the name set, the expected, the written. ARGV: the count of the expected, then a value
# for each further key; an empty one stands for "absent", as stored values are never empty.
# The last of each is the mark, which is random: a counter would repeat after a failover.
_COMMIT = f"""
local expected = tonumber(ARGV[1])
for i = 2, expected + 1 do
  if (redis.call('GET', KEYS[i]) or '') ~= ARGV[i] then return 0 end
end
for i = expected + 2, #KEYS - 1 do
  local name = string.sub(KEYS[i], {len(PREFIX) + 1})
  if ARGV[i] == '' then
    redis.call('UNLINK', KEYS[i])
    redis.call('ZREM', KEYS[1], name)
  else
    redis.call('SET', KEYS[i], ARGV[i])
    redis.call('ZADD', KEYS[1], 0, name)
  end
end
if #KEYS > expected + 2 then redis.call('SET', KEYS[#KEYS], ARGV[#KEYS]) end
return 1
"""


@contextmanager
def redis_errors() -> Iterator[None]:
    try:
        yield
    except redis.OutOfMemoryError:
        raise StoreFull("Redis is out of memory: raise its maxmemory") from None
    except redis.RedisError as error:
        raise StoreUnavailable(f"Redis is not available: {error}") from None


def reported(client: redis.Redis, section: str) -> dict[str, Any]:
    """What INFO says. A managed server may leave out any field, or deny the command."""
    try:
        return dict(client.info(section))
    except redis.ResponseError:
        return {}


def memory_use(client: redis.Redis) -> tuple[int, int] | None:
    """The bytes in use and their limit, which is 0 without one; None if Redis does not tell."""
    memory = reported(client, "memory")
    if "used_memory" in memory and "maxmemory" in memory:
        return memory["used_memory"], memory["maxmemory"]
    return None


def megabytes(size: int) -> str:
    return f"{size / 2**20:,.0f} MB"


class RedisStore(Store):
    """`client` must not retry by itself: a repeated commit would be told that it lost."""

    def __init__(self, client: redis.Redis) -> None:
        self.client = client
        self._commit = client.register_script(_COMMIT)

    def read(self, names: Sequence[str]) -> list[bytes | None]:
        if not names:
            return []
        with redis_errors():
            return cast(list[bytes | None], self.client.mget([PREFIX + name for name in names]))

    def names(self, prefix: str, *, after: str = "", limit: int | None = None) -> list[str]:
        first, past = name_range(prefix, after)
        with redis_errors():
            found = self.client.zrangebylex(
                NAMES, f"[{first}", f"({past}", 0, -1 if limit is None else limit
            )
        return [name.decode() for name in cast(list[bytes], found)]

    def commit(self, expect: Values, write: Values, *, grows: bool = False) -> bool:
        # Deletions go first: a full Redis lets a script run whose first write frees memory.
        entries = [*expect.items(), *sorted(write.items(), key=lambda entry: bool(entry[1]))]
        with redis_errors():
            if grows:
                self._check_room(sum(len(value or b"") for value in write.values()))
            keys = [NAMES, *(PREFIX + name for name, _ in entries), _MARK]
            values = [value or b"" for _, value in entries]
            return bool(self._commit(keys, [len(expect), *values, secrets.token_hex(8)]))

    def mark(self) -> Hashable:
        with redis_errors():
            return self.client.get(_MARK)

    def _check_room(self, size: int) -> None:
        if (memory := memory_use(self.client)) is None:
            self._try_room(size + SPARE_BYTES)
            return
        used, limit = memory
        if limit and used + size > FULL_AT * limit:
            raise StoreFull(
                f"Redis is near its memory limit ({megabytes(used)} of {megabytes(limit)}): "
                "raise its maxmemory, set EMDEX_INDEX_URL or delete a collection"
            )

    def _try_room(self, size: int) -> None:
        """Take that much for a moment. If it passes the limit, Redis refuses the next write."""
        pipeline = self.client.pipeline(transaction=False)
        pipeline.setrange(_TRIAL, size, "x")
        pipeline.setrange(_TRIAL, 0, "x")
        pipeline.unlink(_TRIAL)
        pipeline.execute()

    def now(self) -> float:
        with redis_errors():
            seconds, microseconds = self.client.time()
        return seconds + microseconds / 1e6

    def close(self) -> None:
        self.client.close()
