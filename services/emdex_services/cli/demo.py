"""`demo`: a first search, with nothing to download or set up."""

from pathlib import Path
from typing import Annotated

from typer import Option

from emdex.errors import InvalidRequest, NotFound
from emdex.paths import expanded
from emdex_services.cli.hits import show_hits
from emdex_services.cli.options import Json, Target
from emdex_services.cli.output import print_line, say
from emdex_services.cli.progress import exit_unless_succeeded, follow

NAME = "demo"
_FRACTION, _HITS = 0.2, 11


def demo(
    data: Annotated[
        Path, Option(metavar="FOLDER", help="Where its pictures and its index go.")
    ] = Path("emdex-demo"),
    as_json: Json = False,
) -> None:
    """Build a small collection and search it."""
    from emdex.api.part import Part
    from emdex_services.cli.demo_pictures import QUERY_BOX, WANTED, make_demo

    target, tell = Target(data), say if as_json else print_line
    folder = expanded(data) / NAME
    with target.open(create=True) as library:
        say(f"Composing pictures of brick, grass and gravel in {folder}")
        try:
            made = make_demo(folder)
        except OSError as error:
            raise InvalidRequest(f"cannot write in {folder}: {error.strerror or error}") from None
        try:
            collection = library.collection(NAME)
        except NotFound:
            collection = library.create_collection(NAME, made.pictures)
        if Path(collection.info().settings.source).parts[-2:] != made.pictures.parts[-2:]:
            raise InvalidRequest(
                f"{data} has a collection of yours called {NAME}: give another --data"
            )
        say("Indexing and searching. The very first run also compiles, for up to a minute.")
        job = collection.update(source=made.pictures).index()  # the folder may have been moved
        follow(job, target)
        exit_unless_succeeded(job.info)
        collection.set_metadata(made.metadata)

        part = Part(made.query, box=QUERY_BOX, fraction=_FRACTION)
        hits = collection.search(part, k=_HITS, coverage=True)
        box = ",".join(map(str, QUERY_BOX))
        search = target.command(
            *("search", NAME, str(made.query), "--box", box, "--fraction", str(_FRACTION)),
            *("-k", str(_HITS), "--coverage"),
        )
        tell("")
        tell(f"Which of {len(collection)} pictures are at least {_FRACTION:.0%} {WANTED}?")
        tell(f"  {search}")
        tell("")
        show_hits(hits, as_json=as_json)
        sheet = folder / "hits.png"
        hits.save(sheet, [part])
    tell("")
    tell("Coverage is estimated from the pixels; red_brick is the percentage really laid.")
    tell(f"The query and its hits, as pictures: {sheet}")
    tell("To draw boxes of your own in a browser:")
    tell(f"  {target.command('serve')}")
