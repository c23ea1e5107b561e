"""What methods and the tuner are told."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """sizes: the pre-selection sizes to tune over. genome_wide: whether to try every variant too.

    rescales: whether the weights will be calibrated out of fold, which the tuner then allows for.
    """

    sizes: tuple[int, ...] = ()
    genome_wide: bool = False
    max_variants: int | None = None
    mixings: tuple[float, ...] = (1.0,)
    max_correlation: float = 1.0
    clump_r2: float = 1.0
    rescales: bool = True
    seed: int = 1
