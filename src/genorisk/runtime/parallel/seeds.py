"""Random numbers that do not depend on the order of work."""

import zlib

import numpy as np


def random_stream(seed: int, stage: str, *keys: int) -> np.random.Generator:
    """Keyed on seed and stage, so that no stage's draws disturb another's."""
    return np.random.default_rng([seed, zlib.crc32(stage.encode()), *keys])
