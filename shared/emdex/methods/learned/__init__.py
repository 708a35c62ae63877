"""The `learned` method, which needs the extra of that name."""

from emdex.methods.learned.method import Learned

__all__ = ["Learned"]
