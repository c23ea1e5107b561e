"""Opening the panel of `--reference` for a target. Without one, none of the imputation code is loaded."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from genorisk.genotypes import Genotypes
from genorisk.ledger import Ledger
from genorisk.model import Score
from genorisk.options.scoring import Reference
from genorisk.transfer.scoring import wanted_variants

if TYPE_CHECKING:
    from genorisk.transfer.imputation.scores import Imputer


def panel_files(options: Reference) -> list[Path]:
    """Every file of the panel and its map."""
    if options.reference is None:
        return []
    from genorisk.formats.genotypes.panel import files_of

    return files_of(options.reference, options.map)


def open_imputer(
    target: Genotypes,
    scores: Sequence[Score],
    people: np.ndarray,
    options: Reference,
    seed: int,
    ledger: Ledger,
    failed: np.ndarray | None = None,
) -> "Imputer | None":
    """For the listed `people`. The target's `failed` variants guide nothing."""
    if options.reference is None:
        return None
    from genorisk.formats.genotypes.panel import open_panel
    from genorisk.transfer.imputation.alignment import align
    from genorisk.transfer.imputation.scores import Imputer

    panel = open_panel(options.reference, options.map, [target.variants, *map(wanted_variants, scores)], ledger)
    return Imputer(align(panel, target, ledger, failed), people, seed, ledger)
