"""The options that say which images count."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from emdex_services.cli import notation


@dataclass(frozen=True)
class FilterOptions:
    prefix: Annotated[str | None, Option(metavar="TEXT", help="Only keys that start so.")] = None
    where: Annotated[
        list[str] | None,
        Option(metavar="CONDITION", help="On metadata: lot=3, lot=3,4 or width=10..20."),
    ] = None

    def options(self) -> dict[str, Any]:
        where = notation.conditions(self.where) if self.where else None
        return {"prefix": self.prefix, "where": where}
