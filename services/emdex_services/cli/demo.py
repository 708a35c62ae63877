"""`demo`: a first search and a first measurement, with nothing to download or set up."""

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
    """Build a small collection, search it, teach it a material and measure that."""
    from emdex.api.part import Material, Part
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
        box, amount = ",".join(map(str, QUERY_BOX)), ("--fraction", str(_FRACTION))
        tell("")
        tell(f"Which of {len(collection)} pictures are at least {_FRACTION:.0%} like this box?")
        tell(
            f"  {target.command('search', NAME, str(made.query), '--box', box, *amount, '-k', '5')}"
        )
        tell("")
        if not as_json:
            show_hits(collection.search(part, k=5))

        yes, no = (
            [Part(key=key, box=area) for key, area, wanted in made.marks if wanted == side]
            for side in (True, False)
        )
        collection.save_material(WANTED, Material(yes=yes, no=no))
        taught = Part(material=WANTED, fraction=_FRACTION)
        hits = collection.search(taught, k=_HITS, coverage=True)
        search = "search", NAME, "--material", WANTED, *amount, "-k", str(_HITS), "--coverage"
        tell("")
        tell(f"Taught {WANTED} by {len(yes)} boxes that show it and {len(no)} that do not.")
        tell("How much of each picture is that?")
        tell(f"  {target.command(*search)}")
        tell("")
        show_hits(hits, as_json=as_json)
        sheet = folder / "hits.png"
        hits.save(sheet, [taught])
    tell("")
    tell("Coverage is measured from the pixels; red_brick is the percentage really laid.")
    tell(f"The query and its hits, as pictures: {sheet}")
    tell("To draw boxes of your own in a browser:")
    tell(f"  {target.command('serve')}")
