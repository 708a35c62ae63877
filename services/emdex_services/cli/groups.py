"""Options that several commands share, declared once as the fields of a dataclass."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

import typer


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer the fields of each dataclass parameter, and hands the command the dataclass."""
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            flat += inspect.signature(groups[parameter.name]).parameters.values()
        else:
            flat.append(parameter)

    @functools.wraps(command)
    def gather(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{f.name: values.pop(f.name) for f in dataclasses.fields(group)})
        command(**values)

    signature = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])
    vars(gather)["__signature__"] = signature
    gather.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return gather


def listing_group(listing: Callable[..., None], summary: str) -> typer.Typer:
    """Subcommands of which the bare name runs `list`. Options may stand before a subcommand."""

    def bare(context: typer.Context, **values: Any) -> None:
        if context.invoked_subcommand is None:
            listing(**values)
        else:
            given = {name: value for name, value in values.items() if value is not None}
            context.default_map = {context.invoked_subcommand: given}

    signature = inspect.signature(listing)
    context = inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context)
    vars(bare)["__signature__"] = inspect.Signature([context, *signature.parameters.values()])
    bare.__annotations__ = {"context": typer.Context, **listing.__annotations__}
    group = typer.Typer(help=summary, callback=bare, invoke_without_command=True)
    group.command("list")(listing)
    return group
