"""Printing the hits of a search, or of a batch of them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from emdex.errors import EmdexError
from emdex_services.cli.output import is_stream, print_json, print_table, save_csv, say

if TYPE_CHECKING:
    from emdex.api.results import Hit, Hits


def _objects(hits: Sequence["Hit"]) -> list[dict[str, Any]]:
    return [vars(hit) for hit in hits]


def _print(label: str, labels: Sequence[object], hits: Sequence["Hit"]) -> None:
    from emdex.api.results import hit_table

    header, rows = hit_table(hits)
    for row, hit in zip(rows, hits, strict=True):
        scores = [f"{hit.distance:.4f}", *(f"{share:.0%}" for share in hit.coverage or ())]
        row[1 : 1 + len(scores)] = scores
    print_table([label, *header], ([name, *row] for name, row in zip(labels, rows, strict=True)))


def show_hits(
    hits: "Hits", *, first: int = 1, as_json: bool = False, csv: Path | None = None
) -> None:
    from emdex.api.results import hit_table

    if csv:
        save_csv(csv, *hit_table(hits))
    if is_stream(csv):
        return
    if as_json:
        print_json(_objects(hits))
    elif hits:
        _print("#", range(first, first + len(hits)), hits)
    else:
        empty = not len(hits.collection)
        say(f"No hits: {hits.collection.name} has no indexed images." if empty else "No hits.")


def show_results(
    results: Sequence[tuple[str | int, "Hits | EmdexError"]], as_json: bool, csv: Path | None
) -> None:
    """Each search under its label. The command fails if any of them did."""
    from emdex.api.results import hit_table

    found = [(label, hit) for label, hits in results if isinstance(hits, list) for hit in hits]
    labels, hits = [label for label, _ in found], [hit for _, hit in found]
    if csv:
        header, rows = hit_table(hits)
        save_csv(csv, ["query", *header], ([q, *row] for q, row in zip(labels, rows, strict=True)))
    if as_json and not is_stream(csv):
        print_json(
            [
                {"query": label, "hits": [], "error": str(result)}
                if isinstance(result, EmdexError)
                else {"query": label, "hits": _objects(result), "error": None}
                for label, result in results
            ]
        )
    elif not csv:
        _print("query", labels, hits)
    errors = [(label, result) for label, result in results if isinstance(result, EmdexError)]
    for label, error in errors:
        say(f"emdex: query {label}: {error}")
    if errors:
        raise typer.Exit(1)
