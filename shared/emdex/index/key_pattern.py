"""Fields that are taken from a key, as by `{sku}/{view}.*`."""

import re
from functools import lru_cache

from emdex.errors import InvalidRequest

_WILDCARD = re.compile(r"(\{[^{}]*\}|\*)")


class KeyPattern:
    """A field or a `*` stands for text within one folder or file name, up to the first place
    where the pattern's next text follows. The pattern matches the end of a key, from the start
    of any folder. Nothing is tried twice, so no pattern can make matching slow."""

    def __init__(self, pattern: str) -> None:
        lead, *rest = _WILDCARD.split(pattern)
        wildcards, texts = rest[::2], rest[1::2]
        self.fields = [wildcard[1:-1].strip() for wildcard in wildcards if wildcard != "*"]
        if (
            not self.fields
            or not all(self.fields)
            or len(set(self.fields)) < len(self.fields)
            or not all(texts[:-1])
            or re.search("[{}]", lead + "".join(texts))
        ):
            raise InvalidRequest(
                f"key_pattern {pattern!r} needs distinct fields in braces with text between them, "
                "as in '{sku}/{view}.*'"
            )
        steps = [
            ("[^/]*?" if wildcard == "*" else "([^/]+?)") + re.escape(text)
            for wildcard, text in zip(wildcards, texts, strict=True)
        ]
        body = "".join(f"(?>{step})" for step in steps[:-1]) + steps[-1]
        self._regex = re.compile(rf"(?:^|/){re.escape(lead)}{body}\Z", re.IGNORECASE)

    def match(self, key: str) -> dict[str, str]:
        found = self._regex.search(key)
        return dict(zip(self.fields, found.groups(), strict=True)) if found else {}


key_pattern = lru_cache(maxsize=64)(KeyPattern)
