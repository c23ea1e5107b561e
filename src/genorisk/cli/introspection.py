"""The declared options as a Python function's own parameters, for `help()` and a notebook's completion."""

import inspect
from collections.abc import Callable
from dataclasses import Field, fields
from typing import Any

from genorisk.cli.usage import COMMANDS
from genorisk.options.base import described


def options_of(name: str) -> list[Field[Any]]:
    """A command's options, with those that most runs need first."""
    command = COMMANDS[name]
    declared = {item.name: item for item in fields(command.options)}
    return [declared[option] for option in dict.fromkeys([*command.common, *declared])]


def show_options(function: Callable[..., Any]) -> None:
    """Spell out `**options` in the signature and the docstring of a command's function."""
    options, signature = options_of(function.__name__), inspect.signature(function)
    inputs = [item.replace(annotation=item.empty) for item in signature.parameters.values() if item.name != "options"]
    keywords = [inspect.Parameter(item.name, inspect.Parameter.KEYWORD_ONLY, default=item.default) for item in options]
    function.__signature__ = signature.replace(parameters=[*inputs, *keywords])  # type: ignore[attr-defined]
    lines = [f"    {item.name}: {described(item)}" for item in options]
    function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Keyword Args:", *lines])
