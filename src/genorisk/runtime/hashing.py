"""Random numbers as a function of keys, for kernels whose draws must not depend on the order of work."""

from numpy import uint64

from genorisk.runtime.jit import Scalar, step, strict_step


@step
def mix(a: int, b: int) -> Scalar:
    """SplitMix64's finaliser on a combination of two keys."""
    x = uint64(a) * uint64(0x9E3779B97F4A7C15) + uint64(b) * uint64(0xD1B54A32D192ED03) + uint64(1)
    x = (x ^ (x >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> uint64(27))) * uint64(0x94D049BB133111EB)
    return x ^ (x >> uint64(31))


@strict_step
def uniform(a: int, b: int) -> float:
    """In [0, 1)."""
    return (mix(a, b) >> uint64(11)) * 2.0**-53
