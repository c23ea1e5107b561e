"""The command line, generated from the declared options."""

import argparse
import inspect
from dataclasses import Field, fields
from typing import Any, NoReturn

from genorisk.cli.usage import COMMANDS
from genorisk.errors import InputError
from genorisk.options.base import Running, described, flag
from genorisk.version import __version__

_OPENING = """\
Polygenic scores and risk models, with accuracy you can trust.

Start from what you have:
  nothing yet          genorisk demo
  a cohort             genorisk train cohort --pheno people.tsv --trait cad --out run
  a published GWAS     genorisk derive cad.tsv.gz --ld panel --out derived
  a published score    genorisk predict PGS000018.txt.gz cohort --out scores.tsv

Each command has its own --help."""
_INPUTS = {
    "model": (
        None,
        "A model.genorisk, the folder that holds it, or a published score; or many, as a folder or pattern.",
    ),
    "gwas": ("+", "A file of summary statistics; or several: one per chromosome, or studies of one trait."),
    "genotypes": ("+", "A genotype file or PLINK prefix; or several, one per chromosome."),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See '{self.prog} --help'.")


def parse(arguments: list[str]) -> argparse.Namespace:
    style: dict[str, Any] = {"allow_abbrev": False, "formatter_class": argparse.RawDescriptionHelpFormatter}
    parser = _Parser(prog="genorisk", description=_OPENING, **style)
    parser.add_argument("--version", action="version", version=f"genorisk {__version__}")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True, title="Commands")
    for name, command in COMMANDS.items():
        words: dict[str, Any] = {"help": command.text, "usage": _usage(name), "description": _description(name)}
        _add_arguments(subparsers.add_parser(name, add_help=False, **words, **style), name)
    if arguments and arguments[0] in COMMANDS:  # Intermixed, so that files may follow options too.
        return subparsers.choices[arguments[0]].parse_intermixed_args(
            arguments[1:], argparse.Namespace(command=arguments[0])
        )
    return parser.parse_args(arguments or ["--help"])


def _usage(name: str) -> str:
    command = COMMANDS[name]
    inputs = [item.upper() + ("..." if _INPUTS[item][0] else "") for item in command.inputs]
    out = "[--out DIR]" if name == "demo" else f"--out {command.out}"
    return " ".join(["genorisk", name, *inputs, out, "[OPTIONS]"])


def _description(name: str) -> str:
    command = COMMANDS[name]
    examples = [f"{purpose}:\n  genorisk {name} {words}".rstrip() for purpose, words in command.examples.items()]
    return "\n\n".join([command.text, *examples])


def _groups(options: type) -> list[type]:
    """The classes that declare these options, the most basic first."""
    inherited = [group for base in options.__bases__ if base is not object for group in _groups(base)]
    return list(dict.fromkeys([*inherited, options]))


def _add_arguments(parser: argparse.ArgumentParser, name: str) -> None:
    command = COMMANDS[name]
    declared = {item.name: item for item in fields(command.options)}
    section = parser.add_argument_group("What most runs need")
    for positional in command.inputs:
        count, text = _INPUTS[positional]
        section.add_argument(positional, metavar=positional.upper(), nargs=count, help=text)
    section.add_argument(
        "--out", metavar=command.out, required=name != "demo", default="genorisk-demo", help="Where the results go."
    )
    for option in command.common:
        _add_option(section, declared.pop(option))
    sections: dict[str | None, argparse._ArgumentGroup] = {}
    for group in sorted(_groups(command.options), key=lambda group: group.__doc__ == Running.__doc__):
        if group.__doc__ not in sections:
            sections[group.__doc__] = parser.add_argument_group(group.__doc__)
        section = sections[group.__doc__]
        for option in inspect.get_annotations(group):
            if option in declared:
                _add_option(section, declared.pop(option))
    section.add_argument("-h", "--help", action="help", help="Show this help.")


def _add_option(section: argparse._ArgumentGroup, option: Field[Any]) -> None:
    text = described(option).replace("%", "%%")
    if option.default is False:
        section.add_argument(flag(option.name), action="store_true", default=None, help=text)
    else:
        section.add_argument(flag(option.name), metavar=option.metadata["metavar"], help=text)
