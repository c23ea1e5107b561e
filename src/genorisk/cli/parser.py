"""The command line, generated from the declared options."""

import argparse
import inspect
from dataclasses import dataclass, fields
from typing import NoReturn

from genorisk.errors import InputError
from genorisk.options import commands
from genorisk.options.base import Options, Running, flag
from genorisk.version import __version__


@dataclass(frozen=True)
class Command:
    """`inputs` are its positional arguments, and `out` what `--out` names."""

    text: str
    inputs: tuple[str, ...]
    out: str
    options: type[Options]


COMMANDS = {
    "demo": Command("Simulate a cohort, train and test a model, and write its report.", (), "DIR", Running),
    "train": Command("QC, split, cross-validate, fit, test and report.", ("genotypes",), "DIR", commands.TrainOptions),
    "predict": Command("Score people with a model.", ("model", "genotypes"), "FILE", commands.PredictOptions),
    "qc": Command("QC, kinship and ancestry on their own.", ("genotypes",), "DIR", commands.QcOptions),
    "scan": Command("Test each variant for association.", ("genotypes",), "DIR", commands.QcOptions),
    "simulate": Command(
        "Write a simulated cohort, with its true genetic values.", (), "PREFIX", commands.SimulateOptions
    ),
}
_INPUTS = {
    "model": (None, "A model.genorisk, or the folder that holds it."),
    "genotypes": ("+", "A PLINK .bed or its prefix; or several, one per chromosome."),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See '{self.prog} --help'.")


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = _Parser(prog="genorisk", description="Disease-risk models from GWAS genotypes.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"genorisk {__version__}")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        _add_arguments(
            subparsers.add_parser(name, help=command.text, description=command.text, allow_abbrev=False), name
        )
    if arguments and arguments[0] in COMMANDS:  # Intermixed, so that files may follow options too.
        return subparsers.choices[arguments[0]].parse_intermixed_args(
            arguments[1:], argparse.Namespace(command=arguments[0])
        )
    return parser.parse_args(arguments or ["--help"])


def _add_arguments(parser: argparse.ArgumentParser, name: str) -> None:
    command = COMMANDS[name]
    for positional in command.inputs:
        count, text = _INPUTS[positional]
        parser.add_argument(positional, metavar=positional.upper(), nargs=count, help=text)
    parser.add_argument(
        "--out", metavar=command.out, required=name != "demo", default="genorisk-demo", help="Where the results go."
    )
    declared = {item.name: item for item in fields(command.options)}
    groups = [group for group in command.options.__mro__ if issubclass(group, Options)]
    for group in sorted(groups, key=commands.heading_order):
        section = parser.add_argument_group(group.__doc__)
        for item in (declared[option] for option in inspect.get_annotations(group)):
            default = ",".join(map(str, item.default)) if isinstance(item.default, tuple) else item.default
            shown = default not in (None, "") and default is not False
            text = (item.metadata["help"] + f" Default: {default}." * shown).replace("%", "%%")
            if item.default is False:
                section.add_argument(flag(item.name), action="store_true", help=text)
            else:
                section.add_argument(flag(item.name), metavar=item.metadata["metavar"], help=text)
