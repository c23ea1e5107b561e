"""The command line, generated from the declared options."""

import argparse
import inspect
from dataclasses import dataclass, fields
from typing import NoReturn

from genorisk.errors import InputError
from genorisk.options.base import Options, Running, flag
from genorisk.options.cohort import QcOptions
from genorisk.options.comparison import CompareOptions
from genorisk.options.derivation import DeriveOptions
from genorisk.options.export import ExportOptions
from genorisk.options.external import ImputeOptions, ValidateOptions
from genorisk.options.scoring import PredictOptions
from genorisk.options.simulation import SimulateOptions
from genorisk.options.training import TrainOptions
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
    "train": Command("QC, split, cross-validate, fit, test and report.", ("genotypes",), "DIR", TrainOptions),
    "compare": Command("Several methods and SNP sets on the same folds.", ("genotypes",), "DIR", CompareOptions),
    "derive": Command("A model from published GWAS results and an LD panel.", ("gwas",), "DIR", DeriveOptions),
    "predict": Command("Score people with a model.", ("model", "genotypes"), "FILE", PredictOptions),
    "validate": Command(
        "Validate a model or a published score on another cohort.", ("model", "genotypes"), "DIR", ValidateOptions
    ),
    "impute": Command("Fill missing calls; with --reference, untyped variants.", ("genotypes",), "FILE", ImputeOptions),
    "export": Command("Write a model's weights for other tools.", ("model",), "FILE", ExportOptions),
    "qc": Command("QC, kinship and ancestry on their own.", ("genotypes",), "DIR", QcOptions),
    "scan": Command("Test each variant for association.", ("genotypes",), "DIR", QcOptions),
    "simulate": Command("Write a simulated cohort, with its true genetic values.", (), "PREFIX", SimulateOptions),
}
_INPUTS = {
    "model": (None, "A model.genorisk, the folder that holds it, or a published score."),
    "gwas": ("+", "A file of summary statistics; or several: one per chromosome, or studies of one trait."),
    "genotypes": ("+", "A genotype file or PLINK prefix; or several, one per chromosome."),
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


def _groups(options: type) -> list[type]:
    """The classes that declare these options, the most basic first."""
    inherited = [group for base in options.__bases__ if base is not object for group in _groups(base)]
    return list(dict.fromkeys([*inherited, options]))


def _add_arguments(parser: argparse.ArgumentParser, name: str) -> None:
    command = COMMANDS[name]
    for positional in command.inputs:
        count, text = _INPUTS[positional]
        parser.add_argument(positional, metavar=positional.upper(), nargs=count, help=text)
    parser.add_argument(
        "--out", metavar=command.out, required=name != "demo", default="genorisk-demo", help="Where the results go."
    )
    declared = {item.name: item for item in fields(command.options)}
    for group in sorted(_groups(command.options), key=lambda group: group is Running):
        section = parser.add_argument_group(group.__doc__)
        for item in (declared.pop(option) for option in inspect.get_annotations(group) if option in declared):
            default = ",".join(map(str, item.default)) if isinstance(item.default, tuple) else item.default
            shown = default not in (None, "") and default is not False
            text = (item.metadata["help"] + f" Default: {default}." * shown).replace("%", "%%")
            if item.default is False:
                section.add_argument(flag(item.name), action="store_true", default=None, help=text)
            else:
                section.add_argument(flag(item.name), metavar=item.metadata["metavar"], help=text)
