"""Alleles that are labelled the wrong way round, seen from a score's own frequencies.

Letters cannot show that a file's two allele columns were exchanged, or that only its A/T and C/G SNPs are on the other
strand. Frequencies can: such a variant has 1 − p where the score has p. Another ancestry moves frequencies too, so
their scatter is estimated from the same variants, and the SNPs whose strand is certain are the control for the rest.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.genotypes import Genotypes
from genorisk.genotypes.alleles import is_palindromic
from genorisk.genotypes.sums import Placement

MISLABELLED = "frequency shows the alleles mislabelled"
_MOST_TESTED = 1500  # Of each kind of variant.
_DISTANCES = np.array([0.003, 0.015, 0.06, 0.15, 0.3, 0.5])  # Fst, from the same population to the furthest.
_ODD_SHARE = 0.01  # Of variants that are as far apart as in the furthest populations, such as a disease's own loci.
_SHARES = np.array([1e-4, 0.001, 0.005, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9, 0.999])
_STRAND_EVIDENCE, _EXCHANGE_EVIDENCE = 6, 20  # In log-likelihood.
_TOLERATED_DOUBT = 0.05
_LD_REACH = 500_000
_NOISY = 0.02  # Where Fst and sampling add up to more, neighbours stray together, and so count as one.


@dataclass(frozen=True)
class _Sample:
    """Some placed variants: their `expected` frequency, and the `copies` of that allele among the `called` alleles."""

    expected: np.ndarray
    copies: np.ndarray
    called: np.ndarray
    region: np.ndarray

    def log_likelihoods(self, distances: np.ndarray) -> np.ndarray:
        """(as labelled or mirrored, distances, variants), by Balding and Nichols' beta-binomial."""
        from scipy.special import betaln

        frequency = np.array([self.expected, 1 - self.expected]).clip(0.005, 0.995)[:, None]
        strength = 1 / np.r_[distances, _DISTANCES[-1]][:, None] - 1
        a, b = frequency * strength, (1 - frequency) * strength
        plain = betaln(a + self.copies, b + self.called - self.copies) - betaln(a, b)
        return np.logaddexp(plain[:, :-1] + np.log1p(-_ODD_SHARE), plain[:, -1:] + np.log(_ODD_SHARE))

    def by_share(self, distances: np.ndarray) -> np.ndarray:
        """The log-likelihood (distances, `_SHARES`) that such a share of the variants is mirrored."""
        labelled, mirrored = self.log_likelihoods(distances)
        top = np.maximum(labelled, mirrored)
        shares = _SHARES[:, None, None]
        terms = top + np.log((1 - shares) * np.exp(labelled - top) + shares * np.exp(mirrored - top))
        noisy = distances + 1 / max(np.median(self.called), 1) > _NOISY
        return (terms * np.where(noisy[:, None], self.independence, 1)).sum(axis=2).T

    @property
    def independence(self) -> np.ndarray:
        _, region, sizes = np.unique(self.region, return_inverse=True, return_counts=True)
        return 1 / sizes[region]

    def is_exchanged(self) -> bool:
        """Whether the frequencies fall as the expected ones rise, by far more than any ancestry could make them."""
        gap, weight = self.expected - 0.5, self.independence * (self.called > 0)
        called = np.maximum(self.called, 1)
        variance = self.expected * (1 - self.expected) * (0.15 + 1 / called) + 0.005
        if (information := weight @ gap**2) == 0:
            return False
        slope = weight @ (gap * (self.copies / called - 0.5)) / information
        return bool(slope < -0.4 and 1 - slope > 5 * np.sqrt(weight @ (gap**2 * variance)) / information)


def mislabelled_entries(
    target: Genotypes, placement: Placement, wanted: pl.DataFrame, priority: np.ndarray, name: str, own: bool
) -> np.ndarray:
    """Which entries of the placement cannot be trusted. Refuses a target whose alleles are all exchanged.

    wanted: the variants, with a `frequency` where one is known. priority: the higher, the more one matters.
    own: whether genorisk measured the frequencies. A published file may give the minor allele's by mistake.
    """
    expected, doubtful = wanted["frequency"].cast(pl.Float64).to_numpy(), np.zeros(len(placement.source), bool)
    known = ~np.isnan(expected[placement.source])
    if not known.any():
        return doubtful
    palindromic = wanted.select(is_palindromic()).to_series().to_numpy()[placement.source]
    plain, ambiguous = np.flatnonzero(known & ~palindromic), np.flatnonzero(known & palindromic)

    def sample(entries: np.ndarray) -> _Sample:
        part = placement.take(entries)
        rows, place = np.unique(part.rows, return_inverse=True)
        counts = target.counts(rows, np.ones(target.n_people, bool))[place].astype(float)
        copies, called = counts[:, 1] + 2 * counts[:, 2], 2 * counts[:, :3].sum(axis=1)
        places = wanted.select("chrom", "pos")[part.source]
        region = places["chrom"].rank("dense").to_numpy().astype(int) * 2**32 + places["pos"].to_numpy() // _LD_REACH
        region = np.where(places["pos"].to_numpy() > 0, region, -1 - np.arange(len(region)))
        return _Sample(expected[part.source], np.where(part.swapped, called - copies, copies), called, region)

    def leading(entries: np.ndarray) -> _Sample:
        if len(entries) > _MOST_TESTED:
            entries = entries[np.argpartition(-priority[placement.source[entries]], _MOST_TESTED)[:_MOST_TESTED]]
        return sample(entries)

    def beyond_doubt(entries: np.ndarray, distance: np.ndarray, share: float) -> np.ndarray:
        labelled, mirrored = sample(entries).log_likelihoods(distance)[:, 0]
        return mirrored - labelled + np.log(share / (1 - share)) < np.log(_TOLERATED_DOUBT)

    # Without controls, the populations are taken to be fairly far apart.
    distance, background = _DISTANCES[[3]], 0
    if len(plain):
        controls = leading(plain)
        if controls.is_exchanged():
            raise InputError(
                f"The genotypes have frequency 1 − p wherever {name} has p, so every score would be reversed. The "
                "two allele columns of one of the files were probably exchanged: mend that file. (If only a score "
                "file's frequencies are those of the other allele, leave them unread with --columns frequency=.)"
            )
        fits = controls.by_share(_DISTANCES)
        nearest, background = (int(i) for i in np.unravel_index(fits.argmax(), fits.shape))
        distance = _DISTANCES[[nearest]]
        is_cohort = np.median(controls.called) > 1 / _NOISY and not target.only_carried
        # Only a close population shows that some of these are exchanged; a far one has true mirror images.
        is_close = distance[0] < _NOISY
        if own and is_cohort and is_close and fits.max() - fits[:, :3].max() > _EXCHANGE_EVIDENCE:
            doubtful[plain] = ~beyond_doubt(plain, distance, _SHARES[background])
            background = 0
    if len(ambiguous):
        fits = leading(ambiguous).by_share(distance)[0]
        if fits.max() - fits[: background + 1].max() > _STRAND_EVIDENCE:
            doubtful[ambiguous] = ~beyond_doubt(ambiguous, distance, _SHARES[fits.argmax()])
    return doubtful
