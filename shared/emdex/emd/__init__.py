"""The Earth Mover's Distance and its exact search: arrays in, arrays out.

`reference` states the distance plainly. `ranking` finds the nearest images, by the bounds in
`scan` and `exact` and the simplex in `solver`.

The package can be called, since the distance has its name: `emdex.emd(query, image, scale)` is
`emdex.emd.reference.emd`.
"""

import sys
from types import ModuleType
from typing import Any


class _CallablePackage(ModuleType):
    @property
    def __wrapped__(self) -> Any:
        """Where `inspect.signature` looks. Imported late, so that `import emdex` is quick."""
        from emdex.emd.reference import emd

        return emd

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.__wrapped__(*arguments, **options)


sys.modules[__name__].__class__ = _CallablePackage
