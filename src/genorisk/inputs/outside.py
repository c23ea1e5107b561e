"""What `--scores`, `--gwas` and `--ld` name, matched to the cohort that is trained on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from genorisk.cohort import Cohort
from genorisk.errors import InputError, examples
from genorisk.formats.genotypes.genotype_files import files_of
from genorisk.formats.gwas.ld_file import saved_ld_path
from genorisk.genotypes import Genotypes
from genorisk.inputs.cohort import unwanted_variants
from genorisk.inputs.gwas import open_reference, read_studies
from genorisk.inputs.many_scores import MOST_DESCRIBED, Shelf
from genorisk.inputs.targets import as_models
from genorisk.ld.reference import Reference
from genorisk.ledger import Ledger
from genorisk.options.derivation import DeriveOptions
from genorisk.options.training import TrainOptions
from genorisk.runtime import parallel
from genorisk.studies.outside.evidence import Evidence
from genorisk.studies.outside.gwas import GwasSource, MatchedPanel
from genorisk.studies.outside.published import Published, place_score
from genorisk.transfer.finding import Finder
from genorisk.transfer.locating import AbsentSites

_IN_COHORT = "the cohort's genotypes"
_VARIANTS_AT_ONCE = 1_000_000
_SHORT_LIST, _SMALL_SHARE = 5000, 0.1


def evidence_files(options: TrainOptions) -> list[Path]:
    """The panels and scores, for a job to watch. Contradictory options are refused here, before any work."""
    if not options.gwas and (options.ld or options.gwas_n or options.remove_overlap):
        raise InputError("--ld, --gwas-n and --remove-overlap describe a GWAS. Give its results with --gwas.")
    if absent := [path for path in options.gwas if not path.exists()]:
        raise InputError(f"Cannot find the GWAS results {absent[0]}.")
    if options.max_variants and options.gwas:
        raise InputError(
            "--max-variants limits the variants that the cohort itself chooses, and a GWAS adds a weight for nearly "
            "all. For a short score, run derive with --max-variants and give its model to --scores."
        )
    scores = [item for item in as_models(options.scores) if isinstance(item, Path)]
    return [*scores, *(saved_ld_path(path) or path for path in options.ld)]


def load_evidence(cohort: Cohort, paths: Sequence[Path], options: TrainOptions) -> Evidence:
    """`paths` are the cohort's own genotypes."""
    _caution_short_list(cohort, options)
    published, gwas = _read_scores(cohort, options), _read_gwas(cohort, paths, options)
    # Opening a panel planned memory for its own shape.
    genotypes = cohort.genotypes
    parallel.plan(genotypes.n_people, genotypes.n_variants, 2 if genotypes.has_dosages else 0.25)
    names = Counter([*(score.name for score in published), *(source.results.name for source in gwas)])
    if repeated := [name for name, count in names.items() if count > 1]:
        raise InputError(f"Two files of --gwas or --scores are both named {examples(repeated)}. Rename one.")
    return Evidence(published, gwas, options.remove_overlap)


def _caution_short_list(cohort: Cohort, options: TrainOptions) -> None:
    """A list of another chip's variants is long. A short one was probably chosen by association."""
    total = cohort.genotypes.n_variants
    listed = total - cohort.set_aside.get("not in --extract", 0)
    if options.extract and listed < max(_SMALL_SHARE * total, min(_SHORT_LIST, total / 2)):
        cohort.ledger.caution(
            f"--extract keeps only {listed:,} of {total:,} variants. Such a list leaks if this cohort helped to choose "
            "it. The test figures are then too high, and nothing in the data can show it."
        )


def _read_scores(cohort: Cohort, options: TrainOptions) -> list[Published]:
    """A batch at a time, so that only the compact form of each is kept. One that cannot be used is listed."""
    if not options.scores:
        return []
    ledger, shelf = cohort.ledger, Shelf(as_models(options.scores), options)
    usable = cohort.genotypes
    if unwanted := unwanted_variants(usable, options):
        usable = replace(usable, poorly_imputed=np.any(list(unwanted.values()), axis=0))
    finder, scores = Finder(usable, AbsentSites("missing")), []
    for batch in shelf.batches(_VARIANTS_AT_ONCE):
        for name, model in batch.items():
            named = replace(model, score=replace(model.score, name=name))
            try:
                scores.append(place_score(named, finder, cohort.genotypes, options.min_coverage))
            except InputError as error:
                shelf.set_aside(name, error)
    shelf.require_any()
    shelf.tell(ledger)
    for score in scores if len(scores) <= MOST_DESCRIBED else []:
        ledger.note(
            f"The genotypes hold {score.n_found:,} of the {score.n_variants:,} variants of {score.name}, which is "
            f"{score.coverage:.0%} of its score."
        )
    if unchecked := [score.name for score in scores if not (score.training and score.training.are_telling)]:
        ledger.caution(
            "A published score leaks if this cohort helped to build it. The test figures are then too high, and "
            f"nothing in the data rules that out for {examples(unchecked)}."
        )
    return scores


def _read_gwas(cohort: Cohort, paths: Sequence[Path], options: TrainOptions) -> list[GwasSource]:
    if not options.gwas:
        return []
    genotypes = cohort.genotypes
    unwanted = {"not on an autosome": ~genotypes.autosomal, "set aside in the cohort": ~cohort.eligible}
    studies = read_studies(options.gwas, Reference(_IN_COHORT, genotypes, unwanted=unwanted), options, cohort.ledger)
    # As many names as studies are a panel for each. Otherwise they are the files of one panel.
    named = [(path,) for path in options.ld] if len(options.ld) == len(studies) else [options.ld] * len(studies)
    panels = {files: _panel(files, genotypes, paths, options, cohort.ledger) for files in dict.fromkeys(named)}
    found = [panel.placement.source for panel in panels.values() if panel]
    if len(found) > 1 and not any(np.isin(found[0], other).any() for other in found[1:]):  # Its chromosomes, after all.
        named = [options.ld] * len(studies)
        panels = {options.ld: _panel(options.ld, genotypes, paths, options, cohort.ledger)}
    sizes = options.gwas_n or [None] * len(studies)
    return [GwasSource(study, panels[files], n) for study, files, n in zip(studies, named, sizes, strict=True)]


def _panel(
    files: tuple[Path, ...], genotypes: Genotypes, own: Sequence[Path], options: TrainOptions, ledger: Ledger
) -> MatchedPanel | None:
    """None stands for the training people, and so do the cohort's own files: its test people must have no say."""
    if not files or _resolved(files) == _resolved(own):
        return None
    chosen = DeriveOptions(maf=options.maf, scratch=options.scratch)
    panel = MatchedPanel.of(open_reference(files, chosen, ledger), genotypes)
    if not len(panel.placement.rows):
        raise InputError(
            f"The LD panel {panel.reference.name} has none of the cohort's variants. Give a panel on the cohort's "
            "genome build or with its rsIDs, or leave out --ld to use the training people."
        )
    return panel


def _resolved(genotypes: Sequence[Path]) -> set[Path]:
    return {file.resolve() for file in files_of([saved_ld_path(path) or path for path in genotypes])}
