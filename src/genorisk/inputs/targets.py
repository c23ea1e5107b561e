"""Loading what is to be applied, a model or published scores, and opening the genotypes to apply it to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from genorisk.errors import InputError, examples
from genorisk.formats.chain import Chain
from genorisk.formats.genotypes.genotype_files import open_genotypes, read_variants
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

Scorer = RiskModel | Score
Scorers = Scorer | PathLike | Sequence[Scorer | PathLike]


def as_scorers(given: Scorers) -> list[Scorer | Path]:
    """One or several. A table of weights gets a stand-in path."""
    items: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
    return [
        item
        if isinstance(item, Scorer)
        else Held.of(item)
        if is_table(item)
        else model_file.model_path(Path(item).expanduser())
        for item in items
    ]


def load_scorers(given: Sequence[Scorer | Path], options: Matching, ledger: Ledger) -> dict[str, Scorer]:
    """By name, and on the build that `--chain` leads to."""
    loaded: list[tuple[str, Scorer]] = []
    for number, item in enumerate(given, 1):
        if not isinstance(item, Path):
            loaded.append((item.name if isinstance(item, Score) else f"model {number}", item))
        elif model_file.is_model(item):
            in_folder = item.name == model_file.FILE_NAME
            loaded.append((item.resolve().parent.name if in_folder else item.stem, model_file.load_model(item)))
        else:
            loaded += [(score.name, score) for score in read_scores(item, ledger)]
    if not loaded:
        raise InputError("No model or score was given.")
    if repeated := [name for name, count in Counter(name for name, _ in loaded).items() if count > 1]:
        raise InputError(f"Two of the scores are named {examples(repeated)}. Give each once, or use separate runs.")
    chain = options.chain and Chain(options.chain)
    scorers = {name: _lifted(name, scorer, chain, ledger) if chain else scorer for name, scorer in loaded}
    if isinstance(options, Targeting) and options.no_ancestry:
        return {name: replace(s, axes=None) if isinstance(s, RiskModel) else s for name, s in scorers.items()}
    return scorers


def load_predictors(options: TrainOptions, ledger: Ledger) -> list[Score]:
    """What `train --scores` names."""
    scorers = load_scorers(as_scorers(options.scores), options, ledger).values() if options.scores else []
    if any(isinstance(scorer, RiskModel) for scorer in scorers):
        raise InputError("train --scores takes published scores. Turn a model into one with genorisk export.")
    return [scorer for scorer in scorers if isinstance(scorer, Score)]


def open_target(paths: Sequence[Path], scorers: Sequence[Scorer], options: Reading, ledger: Ledger) -> Genotypes:
    """Of a file that must be decoded, only the variants that these need."""
    return open_genotypes(paths, ledger, options, [wanted_variants(scorer) for scorer in scorers])


def absent_sites(options: Targeting) -> AbsentSites:
    alleles = read_variants(options.ref_alleles) if options.ref_alleles else None
    if options.ref_alleles and (alleles is None or options.ref_alleles.suffix == ".bim"):
        raise InputError("--ref-alleles must be a .pvar or a VCF, which say which allele is the reference.")
    return AbsentSites(options.absent, alleles)


def _lifted(name: str, scorer: Scorer, chain: Chain, ledger: Ledger) -> Scorer:
    lifted: Scorer
    if isinstance(scorer, Score):
        lifted = replace(scorer, variants=chain.lift(scorer.variants), build=None)
    else:
        lifted = replace(
            scorer,
            variants=chain.lift(scorer.variants),
            anchors=chain.lift(scorer.anchors),
            axes=scorer.axes and replace(scorer.axes, variants=chain.lift(scorer.axes.variants)),
            windows=scorer.windows and replace(scorer.windows, neighbours=chain.lift(scorer.windows.neighbours)),
            published=tuple(replace(score, variants=chain.lift(score.variants)) for score in scorer.published),
        )
    before, after = (len(item.variants.filter(pl.col("pos") > 0)) for item in (scorer, lifted))
    ledger.note(f"{chain.path.name} lifted {after:,} of the {before:,} positions of {name}.")
    return lifted
