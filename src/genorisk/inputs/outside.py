"""What `--scores`, `--gwas` and `--ld` name, matched to the cohort that is trained on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from genorisk.cohort import Cohort
from genorisk.errors import InputError, examples
from genorisk.formats.genotypes.genotype_files import files_of
from genorisk.formats.gwas.ld_file import saved_ld_path
from genorisk.genotypes import Genotypes
from genorisk.inputs.gwas import open_reference, read_studies
from genorisk.inputs.targets import as_models, load_models
from genorisk.ld.reference import Reference
from genorisk.ledger import Ledger
from genorisk.options.derivation import DeriveOptions
from genorisk.options.training import TrainOptions
from genorisk.runtime import parallel
from genorisk.studies.outside.evidence import Evidence
from genorisk.studies.outside.gwas import GwasSource, Panel
from genorisk.studies.outside.published import Published, Unusable, place_score

_IN_COHORT = "the cohort's genotypes"
_MOST_DESCRIBED = 5
_SHORT_LIST, _SMALL_SHARE = 5000, 0.1


def ld_files(options: TrainOptions) -> list[Path]:
    """The panels, for a job to watch. Contradictory options are refused here, before any work."""
    if not options.gwas and (options.ld or options.gwas_n or options.remove_overlap):
        raise InputError("--ld, --gwas-n and --remove-overlap describe a GWAS. Give its results with --gwas.")
    if absent := [path for path in options.gwas if not path.exists()]:
        raise InputError(f"Cannot find the GWAS results {absent[0]}.")
    if options.max_variants and options.gwas:
        raise InputError(
            "--max-variants limits the variants that the cohort itself chooses, and a GWAS adds a weight for nearly "
            "all. For a short score, run derive with --max-variants and give its model to --scores."
        )
    return [saved_ld_path(path) or path for path in options.ld]


def load_evidence(cohort: Cohort, paths: Sequence[Path], options: TrainOptions) -> Evidence:
    """`paths` are the cohort's own genotypes."""
    _caution_short_list(cohort, options)
    published, gwas = _read_scores(cohort, options), _read_gwas(cohort, paths, options)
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
    """One that cannot be used is listed with its cause, unless that leaves none."""
    ledger, placed = cohort.ledger, list(_placed(cohort, options))
    usable = [score for score in placed if isinstance(score, Published)]
    unusable = [score for score in placed if isinstance(score, Unusable)]
    if unusable and not usable:
        first = unusable[0].cause
        raise InputError(first if len(placed) == 1 else f"None of the {len(placed):,} scores can be used. {first}")
    if unusable:
        names = examples([score.name for score in unusable])
        ledger.caution(f"Of {len(placed):,} scores, {len(unusable):,} could not be used (see the notes): {names}.")
    for lost in unusable:
        ledger.note(f"{lost.name} was left out. {lost.cause}")
    for score in usable if len(usable) <= _MOST_DESCRIBED else []:
        ledger.note(
            f"The genotypes hold {score.n_found:,} of the {score.n_variants:,} variants of {score.name}, which is "
            f"{score.coverage:.0%} of its score."
        )
    if unchecked := [score.name for score in usable if not score.checked]:
        ledger.caution(
            f"A published score leaks if this cohort helped to build it. The test figures are then too high, and "
            f"nothing in the data rules that out for {examples(unchecked)}."
        )
    return usable


def _placed(cohort: Cohort, options: TrainOptions) -> Iterator[Published | Unusable]:
    """A file at a time, so that only the compact form of each is kept."""
    files = as_models(options.scores)
    for file in parallel.track(files, "Reading scores"):
        assert isinstance(file, Path)
        if not file.exists():
            raise InputError(f"Cannot find the score {file}.")
        try:
            models = load_models([file], options, cohort.ledger)
        except InputError as error:
            # The cause goes into the report, which names no folder.
            yield Unusable(file.name, str(error).replace(str(file), file.name) if len(files) > 1 else str(error))
            continue
        for name, model in models.items():
            yield place_score(replace(model, score=replace(model.score, name=name)), cohort, options.min_coverage)


def _read_gwas(cohort: Cohort, paths: Sequence[Path], options: TrainOptions) -> list[GwasSource]:
    if not options.gwas:
        return []
    genotypes = cohort.genotypes
    unwanted = {"not on an autosome": ~genotypes.autosomal, "set aside in the cohort": ~cohort.eligible}
    studies = read_studies(options.gwas, Reference(_IN_COHORT, genotypes, unwanted=unwanted), options, cohort.ledger)
    # As many names as studies are a panel for each. Otherwise they are the files of one panel.
    named = [(path,) for path in options.ld] if len(options.ld) == len(studies) else [options.ld] * len(studies)
    panels = {files: _panel(files, genotypes, paths, options, cohort.ledger) for files in dict.fromkeys(named)}
    sizes = options.gwas_n or [None] * len(studies)
    return [GwasSource(study, panels[files], n) for study, files, n in zip(studies, named, sizes, strict=True)]


def _panel(
    files: tuple[Path, ...], genotypes: Genotypes, own: Sequence[Path], options: TrainOptions, ledger: Ledger
) -> Panel | None:
    """None stands for the training people, and so do the cohort's own files: its test people must have no say."""
    if not files or _resolved(files) == _resolved(own):
        return None
    chosen = DeriveOptions(maf=options.maf, scratch=options.scratch)
    panel = Panel.of(open_reference(files, chosen, ledger), genotypes)
    if not len(panel.placement.rows):
        raise InputError(
            f"The LD panel {panel.reference.name} has none of the cohort's variants. Give a panel on the cohort's "
            "genome build or with its rsIDs, or leave out --ld to use the training people."
        )
    return panel


def _resolved(genotypes: Sequence[Path]) -> set[Path]:
    return {file.resolve() for file in files_of([saved_ld_path(path) or path for path in genotypes])}
