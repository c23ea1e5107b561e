"""The genotype matrix and the operations on its blocks."""

from genorisk.genotypes.block import ABSENT, DOSE, SQUARE, Block, Groups, PersonWeights
from genorisk.genotypes.hardcalls import HardCalls
from genorisk.genotypes.matrix import Genotypes, Source, allele_frequency, evenly_spaced, missing_rate

__all__ = [
    "ABSENT",
    "DOSE",
    "SQUARE",
    "Block",
    "Genotypes",
    "Groups",
    "HardCalls",
    "PersonWeights",
    "Source",
    "allele_frequency",
    "evenly_spaced",
    "missing_rate",
]
