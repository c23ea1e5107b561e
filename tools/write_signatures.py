"""Write `commands/signatures.pyi`, from which editors and type checkers learn the functions' options.

Run `python tools/write_signatures.py` after changing an option, or a command's arguments or docstring.
"""

import ast
import builtins
import inspect
from dataclasses import Field
from importlib import import_module
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

from genorisk.cli.introspection import options_of
from genorisk.cli.usage import COMMANDS

STUB = Path(__file__).parents[1] / "src/genorisk/commands/signatures.pyi"
_HEADER = """\
# Written by tools/write_signatures.py, from the declarations in options/. Do not edit.
# ruff: noqa: I001
# fmt: off
"""
# What a parser accepts, where that is more than the type of its result suggests.
_ACCEPTED = {
    "_panel": "Paths",
    "_table": "PathLike | Table",
    "byte_size": "int | str",
    "cluster": "object",
    "columns": "str | Iterable[str]",
    "namings": "str | Iterable[str] | Mapping[str, str]",
    "prevalence": "float | str | Mapping[str, float]",
}


def _accepted(kind: Any) -> list[str]:
    """The types that a caller may give for a parsed value of this kind. A list may be one item, or text with commas."""
    if isinstance(kind, UnionType):
        return [name for member in get_args(kind) if member is not NoneType for name in _accepted(member)]
    if get_origin(kind) is tuple:
        items = _accepted(get_args(kind)[0])
        return [*items, *([] if "PathLike" in items else ["str"]), f"Iterable[{' | '.join(items)}]"]
    return ["PathLike" if kind is Path else kind.__name__]


def _parameter(option: Field[Any]) -> str:
    accepted = _ACCEPTED.get(option.metadata["parse"].__name__) or " | ".join(dict.fromkeys(_accepted(option.type)))
    return f"{option.name}: {accepted} | None = {option.default!r}"


def _function(name: str, imports: dict[str, set[str]]) -> str:
    """The command's own signature with `**options` spelt out. The names of its types are added to `imports`."""
    home = f"genorisk.commands.{name}"
    module = ast.parse(inspect.getsource(import_module(home)))
    function = next(node for node in module.body if isinstance(node, ast.FunctionDef) and node.name == name)
    function.args.kwarg = None
    homes = {node.name: home for node in module.body if isinstance(node, ast.ClassDef)}
    for node in ast.walk(module):
        if isinstance(node, ast.ImportFrom):
            homes |= {alias.name: node.module for alias in node.names}
    for node in (*ast.walk(function.args), *ast.walk(function.returns)):
        if isinstance(node, ast.Name) and not hasattr(builtins, node.id):
            imports.setdefault(homes[node.id], set()).add(node.id)
    parameters = "".join(f"    {item},\n" for item in (ast.unparse(function.args), *map(_parameter, options_of(name))))
    docstring = ast.get_docstring(function, clean=False)
    one, _, several = ast.unparse(function.returns).partition(" | TraitResults")
    whole = f'def {name}(\n{parameters}) -> {one}:\n    """{docstring}"""\n'
    if not several:
        return whole
    whole = whole.replace(f"trait: {_ACCEPTED['columns']}", "trait: str")
    arguments = "*genotypes: Paths, trait: list[str] | tuple[str, ...], **options: Any"
    listed = f"def {name}(\n    {arguments}\n) -> TraitResults{several}: ..."
    return f"@overload\n{whole}@overload\n{listed}\n"


def stub() -> str:
    imports = {
        "collections.abc": {"Iterable", "Mapping"},
        "typing": {"Any", "overload"},
        "genorisk.inputs.paths": {"PathLike", "Paths"},
        "genorisk.options.in_memory": {"Table"},
    }
    functions = [_function(name, imports) for name in COMMANDS]
    lines = [f"from {module} import {', '.join(sorted(names))}\n" for module, names in sorted(imports.items())]
    return "\n".join([_HEADER, "".join(lines), *functions])


if __name__ == "__main__":
    STUB.write_text(stub(), encoding="utf-8")
