"""The genotype matrix and the operations on its blocks."""

from genorisk.genotypes.block import ABSENT, DOSE, SQUARE, Block, Groups, PersonWeights
from genorisk.genotypes.dosages import Dosages
from genorisk.genotypes.hardcalls import HardCalls
from genorisk.genotypes.matrix import Genotypes, Listing, Unread, allele_frequency, evenly_spaced, missing_rate
from genorisk.genotypes.sources import Source, Sources

__all__ = [
    "ABSENT",
    "DOSE",
    "SQUARE",
    "Block",
    "Dosages",
    "Genotypes",
    "Groups",
    "HardCalls",
    "Listing",
    "PersonWeights",
    "Source",
    "Sources",
    "Unread",
    "allele_frequency",
    "evenly_spaced",
    "missing_rate",
]
