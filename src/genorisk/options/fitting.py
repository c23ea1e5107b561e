"""Options that say how a model is fitted."""

from dataclasses import dataclass
from pathlib import Path

from genorisk.options.base import Options, option
from genorisk.options.cohort import CohortOptions
from genorisk.options.columns import Columns
from genorisk.options.scoring import Population
from genorisk.options.values import list_of, number, one_of, path, whole, word_or

METHODS = ("auto", "lasso", "enet", "glm", "filtered-glm", "stepwise-aic", "stepwise-bic", "clump-threshold", "bayes")
STABILITY_METHODS = ("stepwise-aic", "lasso", "enet")
SELECTION_FOLDS = 5
MOST_PRESELECTED = 20_000
_size = whole(1, MOST_PRESELECTED)


@dataclass(frozen=True, kw_only=True)
class Fitting(Options):
    """Fitting"""

    method: str = option("auto", one_of(*METHODS), "NAME", f"One of {', '.join(METHODS)}.")
    top: tuple[int | str, ...] = option(
        (), list_of(word_or("all", _size)), "N,N|all", "Pre-selection sizes to tune over; all is genome-wide."
    )
    folds: int = option(10, whole(2, 50), "K", "Cross-validation folds.")
    max_variants: int | None = option(None, _size, "N", "The best model with no more variants than this.")
    mixing: tuple[float, ...] = option(
        (1.0, 0.5, 0.2), list_of(number(0.01, 1)), "X,X", "enet: mixings to tune over; 1 is the lasso."
    )
    max_correlation: float = option(0.9, number(0, 1), "R", "filtered-glm: skip variants so close to a stronger one.")
    clump_r2: float = option(0.1, number(0, 1), "R2", "clump-threshold: the most LD between variants within 250 kb.")
    fill: str = option("mean", one_of("mean", "window"), "mean|window", "What a missing call takes.")
    calibration: str = option(
        "auto",
        one_of("auto", "always", "never"),
        "WHEN",
        "Rescale weights out of fold: auto (not GLMs), always, never.",
    )


@dataclass(frozen=True, kw_only=True)
class Shortlists(Columns):
    """Candidate variants from outside"""

    catalog: Path | None = option(None, path, "FILE", "The GWAS Catalog's associations, zipped or not.")
    catalog_trait: str | None = option(None, str, "TEXT", "The trait whose reported SNPs are the candidates.")
    catalog_ancestry: str | None = option(None, str, "TEXT", "Only studies of this ancestry, such as Asian.")
    catalog_ancestries: Path | None = option(None, path, "FILE", "The Catalog's ancestry table, for broad categories.")
    candidates: Path | None = option(None, path, "FILE", "A list of variant IDs, or the results of a GWAS.")
    candidates_top: int = option(100, _size, "N", "How many to take from the top of summary statistics.")
    top_up: int | None = option(None, _size, "N", "Fill the candidates up to N with the cohort's own strongest.")


@dataclass(frozen=True, kw_only=True)
class Stability(Options):
    """Selection by agreement among folds"""

    select: str | None = option(
        None, one_of(*STABILITY_METHODS), "NAME", "Select in 5 folds by stepwise-aic, lasso or enet; --method refits."
    )
    min_folds: int = option(3, whole(1, SELECTION_FOLDS), "K", "Keep the variants that so many folds selected.")


@dataclass(frozen=True, kw_only=True)
class ModelOptions(CohortOptions, Fitting, Shortlists, Stability, Population):
    """Absolute risk"""

    strata: str | None = option(None, str, "COLUMN", "The column that controls were matched on; see --prevalence.")

    @property
    def ranks_plainly(self) -> bool:
        """Whether pre-selection goes without the correction for rare variants, as in the papers."""
        return False


@dataclass(frozen=True, kw_only=True)
class Splitting(Options):
    """Testing"""

    test_fraction: float | None = option(
        None, number(0, 0.9), "X", "Share held out. Default: 0.2. 0 trains on everyone."
    )
    test_ids: Path | None = option(None, path, "FILE", "The people to hold out (IID, or FID and IID, a line).")
