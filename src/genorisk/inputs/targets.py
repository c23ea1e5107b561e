"""Loading what is to be applied, a model or published scores, and opening the genotypes to apply it to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from genorisk.cohort.male_coding import with_males_doubled
from genorisk.errors import InputError, examples
from genorisk.formats.chain import Chain
from genorisk.formats.fasta import Fasta, is_fasta
from genorisk.formats.genotypes.genotype_files import open_genotypes, read_reference_alleles
from genorisk.formats.model import model_file
from genorisk.formats.scores.score_files import read_scores
from genorisk.genotypes import Genotypes
from genorisk.inputs.paths import PathLike
from genorisk.ledger import Ledger
from genorisk.model import RiskModel, Score
from genorisk.options.cohort import Reading
from genorisk.options.held import Held, is_table
from genorisk.options.scoring import Matching, Targeting
from genorisk.options.training import TrainOptions
from genorisk.transfer.locating import AbsentSites
from genorisk.transfer.scoring import wanted_variants

Models = RiskModel | PathLike | Sequence[RiskModel | PathLike]


def as_models(given: Models) -> list[RiskModel | Path]:
    """One or several. A table of weights gets a stand-in path."""
    items: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
    return [_as_model(item) for item in items]


def _as_model(item: Any) -> RiskModel | Path:
    if isinstance(item, RiskModel):
        return item
    return Held.of(item) if is_table(item) else model_file.model_path(Path(item).expanduser())


def load_models(given: Sequence[RiskModel | Path], options: Matching, ledger: Ledger) -> dict[str, RiskModel]:
    """Models and published scores by name, on the build that `--chain` leads to."""
    loaded: list[tuple[str, RiskModel]] = []
    for number, item in enumerate(given, 1):
        if not isinstance(item, Path):
            loaded.append((f"model {number}", item))
        elif model_file.is_model(item):
            in_folder = item.name == model_file.FILE_NAME
            loaded.append((item.resolve().parent.name if in_folder else item.stem, model_file.load_model(item)))
        else:
            loaded += [(score.name, RiskModel.published(score)) for score in read_scores(item, ledger, options.columns)]
    if not loaded:
        raise InputError("No model or score was given.")
    if repeated := [name for name, count in Counter(name for name, _ in loaded).items() if count > 1]:
        raise InputError(f"Two of the scores are named {examples(repeated)}. Give each once, or use separate runs.")
    chain, models = options.chain and Chain(options.chain), {}
    for name, model in loaded:
        score = _lifted(name, model.score, chain, ledger) if chain else model.score
        if isinstance(options, Targeting) and options.no_ancestry:
            score = replace(score, axes=None)
        models[name] = replace(model, score=score)
    return models


def load_outside_scores(options: TrainOptions, ledger: Ledger) -> list[Score]:
    """What `train --scores` names. Of a model, that is its score alone."""
    models = load_models(as_models(options.scores), options, ledger) if options.scores else {}
    return [
        replace(model.score, name=name, axes=None, windows=None, distribution=None, by_ancestry=())
        for name, model in models.items()
    ]


def open_target(paths: Sequence[Path], scores: Sequence[Score], options: Reading, ledger: Ledger) -> Genotypes:
    """Of a file that must be decoded, only the variants that these need."""
    target = open_genotypes(paths, ledger, options, [wanted_variants(score) for score in scores])
    return with_males_doubled(target, ledger)


def absent_sites(options: Targeting) -> AbsentSites:
    """What `--absent` and `--ref-alleles` say."""
    if options.ref_alleles is None:
        return AbsentSites(options.absent)
    if is_fasta(options.ref_alleles):
        scratch = options.scratch if isinstance(options, Reading) else None
        return AbsentSites(options.absent, genome=Fasta(options.ref_alleles, scratch))
    return AbsentSites(options.absent, read_reference_alleles(options.ref_alleles))


def _lifted(name: str, score: Score, chain: Chain, ledger: Ledger) -> Score:
    lifted = replace(
        score,
        variants=chain.lift(score.variants),
        build=None,
        anchors=None if score.anchors is None else chain.lift(score.anchors),
        axes=score.axes and replace(score.axes, variants=chain.lift(score.axes.variants)),
        windows=score.windows and replace(score.windows, neighbours=chain.lift(score.windows.neighbours)),
    )
    before, after = (len(item.variants.filter(pl.col("pos") > 0)) for item in (score, lifted))
    ledger.note(f"{chain.path.name} lifted {after:,} of the {before:,} positions of {name}.")
    return lifted
