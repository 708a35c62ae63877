"""The `emdex` command. Its modules import the library inside functions, so that it starts fast."""

import io
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Annotated

import typer

from emdex.errors import EmdexError
from emdex_services.cli import collections, demo, index, jobs, search, serve
from emdex_services.cli.output import say

app = typer.Typer(
    help="Find the pictures that contain a texture. To see it work: emdex demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

for command in (
    *(demo.demo, index.index, search.search, search.explain, search.coverage, search.batch),
    *(search.signature, index.schedule, collections.export, collections.import_),
    *(serve.serve, serve.worker, serve.scheduler),
):
    app.command(command.__name__.rstrip("_"))(command)
for late in ("evaluate", "doctor"):
    if find_spec(f"{__name__}.{late}"):
        app.command()(getattr(import_module(f"{__name__}.{late}"), late))
app.add_typer(collections.app, name="collections")
app.add_typer(jobs.app, name="jobs")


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


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a key may not fit the locale
    try:
        app(prog_name="emdex")
    except EmdexError as error:
        say(f"emdex: {error}")
        sys.exit(1)
