"""What `--scores`, `--gwas` and `--ld` name, matched to the cohort that is trained on."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from genorisk.cohort import Cohort
from genorisk.errors import InputError, examples
from genorisk.formats.genotypes.genotype_files import files_of
from genorisk.formats.gwas.ld_file import saved_ld_path
from genorisk.genotypes import Genotypes
from genorisk.inputs.gwas import open_reference, read_studies
from genorisk.inputs.targets import load_outside_scores
from genorisk.ld.reference import Reference
from genorisk.ledger import Ledger
from genorisk.options.derivation import DeriveOptions
from genorisk.options.training import TrainOptions
from genorisk.studies.outside.evidence import Evidence
from genorisk.studies.outside.gwas import GwasSource, Panel

_IN_COHORT = "the cohort's genotypes"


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
    published, gwas = load_outside_scores(options, cohort.ledger), _read_gwas(cohort, paths, options)
    names = Counter([*(score.name for score in published), *(source.results.name for source in gwas)])
    if repeated := [name for name, count in names.items() if count > 1]:
        raise InputError(f"Two files of --gwas or --scores are both named {examples(repeated)}. Rename one.")
    return Evidence(published, gwas, options.remove_overlap, options.min_coverage)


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
