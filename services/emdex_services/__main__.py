"""The `emdex` command."""

import atexit
import gc
import io
import sys
from functools import cache
from typing import Annotated

import typer

from emdex.emd import compiling
from emdex.errors import EmdexError
from emdex_services.cli import (
    collections,
    demo,
    doctor,
    evaluate,
    index,
    jobs,
    materials,
    measure,
    metadata,
    search,
    upload,
)
from emdex_services.cli.output import say
from emdex_services.launch import serve, up

_ONE_QUESTION = {"search", "explain", "signature"}

app = typer.Typer(
    help="Find the pictures that contain a texture. To see it work: emdex demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

for command in (
    *(demo.demo, index.index, search.search, search.explain, measure.coverage, measure.mask),
    *(
        search.batch,
        search.signature,
        search.pages,
        index.schedule,
        collections.export,
        collections.import_,
    ),
    *(serve.serve, serve.token, up.up, upload.upload, serve.worker, serve.scheduler),
    *(evaluate.evaluate, doctor.doctor),
):
    app.command(command.__name__.rstrip("_"))(command)
app.add_typer(collections.app, name="collections")
app.add_typer(jobs.app, name="jobs")
app.add_typer(materials.app, name="materials")
app.add_typer(metadata.app, name="metadata")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"emdex {version('emdex')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the release and exit.")
    ] = False,
) -> None:
    pass


@cache
def _say_compiling() -> None:
    say("Compiling for this processor. That happens once after an install, and takes some seconds.")


def main() -> None:
    if _ONE_QUESTION.intersection(sys.argv[1:2]):
        gc.disable()  # imports make no garbage, and looking for it is a tenth of such a command
    atexit.register(gc.freeze)  # collecting numba's objects on the way out takes 0.25 s
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a key may not fit the locale
    try:
        with compiling.listening(_say_compiling):
            app(prog_name="emdex")
    except (EmdexError, OSError) as error:  # the latter: a full disk, a folder closed to us
        say(f"emdex: {error}")
        sys.exit(1)


if __name__ == "__main__":
    main()
