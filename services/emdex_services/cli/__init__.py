"""The `emdex` command. Its modules import the library inside functions, so that it starts fast."""

import sys
from importlib import import_module
from importlib.util import find_spec

import typer

from emdex.errors import EmdexError

app = typer.Typer(
    help="Find the pictures that contain a texture.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


@app.callback()
def _options() -> None:
    pass


for module, names in (
    ("serve", ("serve", "worker", "scheduler")),
    ("evaluate", ("evaluate",)),
    ("doctor", ("doctor",)),
):
    if find_spec(f"{__name__}.{module}"):
        for name in names:
            app.command()(getattr(import_module(f"{__name__}.{module}"), name))


def main() -> None:
    try:
        app(prog_name="emdex")
    except EmdexError as error:
        sys.exit(f"emdex: {error}")
