"""Loading what is to be applied, a model or published scores, and opening the genotypes to apply it to."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeGuard

from genorisk.formats.fasta import Fasta, is_fasta
from genorisk.formats.genotypes.genotype_files import open_genotypes, read_reference_alleles
from genorisk.formats.model import model_file
from genorisk.genotypes import Genotypes
from genorisk.inputs.many_scores import files_in, stands_for_many
from genorisk.inputs.paths import PathLike
from genorisk.ledger import Ledger
from genorisk.model import RiskModel, Score
from genorisk.options.cohort import Reading
from genorisk.options.in_memory import InMemory, is_table
from genorisk.options.scoring import Targeting
from genorisk.transfer.locating import AbsentSites
from genorisk.transfer.scoring import wanted_variants

Models = RiskModel | PathLike | Sequence[RiskModel | PathLike]


def as_models(given: Models) -> list[RiskModel | Path]:
    """One or several, with folders and patterns opened out. A table of weights gets a stand-in path."""
    return [model for item in _listed(given) for model in (files_in(item) if _is_many(item) else [_as_model(item)])]


def names_many(given: Models) -> bool:
    """Whether a folder or a pattern is among them."""
    return any(map(_is_many, _listed(given)))


def _listed(given: Models) -> list[RiskModel | Path]:
    items: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
    return [
        item
        if isinstance(item, RiskModel | InMemory)
        else InMemory.of(item)
        if is_table(item)
        else Path(item).expanduser()
        for item in items
    ]


def _is_many(item: RiskModel | Path) -> TypeGuard[Path]:
    return isinstance(item, Path) and stands_for_many(item)


def _as_model(item: RiskModel | Path) -> RiskModel | Path:
    return item if isinstance(item, RiskModel | InMemory) else model_file.model_path(item)


def open_target(paths: Sequence[Path], scores: Sequence[Score], options: Reading, ledger: Ledger) -> Genotypes:
    """Of a file that must be decoded, only the variants that these need."""
    return open_genotypes(paths, ledger, options, [wanted_variants(score) for score in scores])


def absent_sites(options: Targeting) -> AbsentSites:
    """What `--absent` and `--ref-alleles` say."""
    if options.ref_alleles is None:
        return AbsentSites(options.absent)
    if is_fasta(options.ref_alleles):
        scratch = options.scratch if isinstance(options, Reading) else None
        return AbsentSites(options.absent, genome=Fasta(options.ref_alleles, scratch))
    return AbsentSites(options.absent, read_reference_alleles(options.ref_alleles))
