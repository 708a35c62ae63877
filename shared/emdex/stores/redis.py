"""The cluster's store: Redis strings, with a sorted set of their names for listing."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import cast

import redis

from emdex.errors import StoreFull
from emdex.stores.base import StoreUnavailable, Values, name_range

PREFIX = "emdex:value:"
NAMES = "emdex:names"
# Above this share of maxmemory only bookkeeping is written, so jobs can end and searches run.
FULL_AT = 0.8

# KEYS: the name set, the expected, the written. ARGV: the count of the expected, then a value
# for each further key; an empty one stands for "absent", as stored values are never empty.
_COMMIT = f"""
local expected = tonumber(ARGV[1])
for i = 2, expected + 1 do
  if (redis.call('GET', KEYS[i]) or '') ~= ARGV[i] then return 0 end
end
for i = expected + 2, #KEYS do
  local name = string.sub(KEYS[i], {len(PREFIX) + 1})
  if ARGV[i] == '' then
    redis.call('UNLINK', KEYS[i])
    redis.call('ZREM', KEYS[1], name)
  else
    redis.call('SET', KEYS[i], ARGV[i])
    redis.call('ZADD', KEYS[1], 0, name)
  end
end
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


class RedisStore:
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
            keys = [NAMES, *(PREFIX + name for name, _ in entries)]
            return bool(self._commit(keys, [len(expect), *(value or b"" for _, value in entries)]))

    def _check_room(self, size: int) -> None:
        memory = self.client.info("memory")
        if memory["maxmemory"] and memory["used_memory"] + size > FULL_AT * memory["maxmemory"]:
            raise StoreFull(
                f"Redis is near its memory limit ({memory['used_memory_human']} of "
                f"{memory['maxmemory_human']}): raise its maxmemory or delete a collection"
            )

    def now(self) -> float:
        with redis_errors():
            seconds, microseconds = self.client.time()
        return seconds + microseconds / 1e6

    def close(self) -> None:
        self.client.close()
