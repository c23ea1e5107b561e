"""Imputing a list of the panel's variants, in windows of typed markers around them."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from genorisk.genotypes.sources import spans
from genorisk.runtime import parallel
from genorisk.transfer.imputation.alignment import Alignment
from genorisk.transfer.imputation.hmm import workspace
from genorisk.transfer.imputation.sampler import PATHS, read_paths, sample_paths
from genorisk.transfer.imputation.states import sort_panel

FLANK = 40  # Typed markers either side of the wanted variants.
_MOST_MARKERS = 240
_MOST_VARIANTS = 2048
_PEOPLE_PER_TASK = 32
_PANEL_WEIGHT = 10  # In a variant's frequency, the panel counts as so many people.


@dataclass(frozen=True)
class Imputed:
    """Copies of ALT at a run, `span`, of the wanted variants. Arrays are (variants, people).

    A variant's own call, where there is one, has guided the imputation but does not replace it.
    """

    span: slice
    panel_frequency: np.ndarray
    _sums: np.ndarray

    def take(self, variants: np.ndarray) -> Self:
        """Some of its variants, counted from the start of the span."""
        return replace(self, panel_frequency=self.panel_frequency[variants], _sums=self._sums[:, variants])

    @cached_property
    def dosage(self) -> np.ndarray:
        return self._sums[:, :, 0].T / PATHS

    @property
    def variance(self) -> np.ndarray:
        """Of the true number of copies, given the person's calls."""
        return (self._sums[:, :, 1].T - PATHS * self.dosage**2).clip(0) / (PATHS - 1)

    @property
    def homozygous(self) -> np.ndarray:
        """The probability of two copies."""
        return (self._sums[:, :, 1] - self._sums[:, :, 0]).T / (2 * PATHS)

    def draws(self) -> Iterator[np.ndarray]:
        """The joint imputations, one for each path."""
        for byte in range(2, self._sums.shape[2]):
            packed = np.ascontiguousarray(self._sums[:, :, byte].T)
            yield from ((packed >> shift) & 3 for shift in (0, 2, 4, 6))

    def r2(self, dosage: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """Each variant's estimated r² in some people: the share of its variance that is no longer in doubt."""
        frequency = (dosage.sum(axis=1) / 2 + _PANEL_WEIGHT * self.panel_frequency) / (dosage.shape[1] + _PANEL_WEIGHT)
        spread = 2 * frequency * (1 - frequency)
        return np.where(spread > 0, 1 - variance.mean(axis=1) / np.maximum(spread, 1e-12), 0).clip(0, 1)


def impute_rows(alignment: Alignment, rows: np.ndarray, people: np.ndarray, seed: int) -> Iterator[Imputed]:
    """The listed `people` at ascending `rows` of the panel, which must be `alignment.reachable`."""
    windows = list(_windows(alignment, rows))
    needed = np.unique(np.concatenate([rows, *(alignment.markers[markers] for _, markers in windows)]))
    panel, longest = alignment.panel, max((span.stop - span.start for span, _ in windows), default=0)
    in_window = (longest + 8 * _MOST_MARKERS) * panel.n_haplotypes + len(people) * longest * (2 + PATHS // 4)
    parallel.require(len(needed) * panel.n_haplotypes / 8 + 2 * in_window, "Imputing from this panel")
    bits = panel.read(needed)
    for span, markers in parallel.track(windows, "Imputing"):
        wanted, typed = (
            panel.unpack(bits[np.searchsorted(needed, part)]) for part in (rows[span], alignment.markers[markers])
        )
        places = alignment.centimorgans[alignment.markers[markers]], alignment.centimorgans[rows[span]]
        flanks = _flanks(alignment.markers[markers], rows[span])
        sums = _impute_window(alignment.calls(markers, people), typed, wanted, flanks, *places, seed)
        yield Imputed(span, wanted.mean(axis=1), sums)


def _windows(alignment: Alignment, rows: np.ndarray) -> Iterator[tuple[slice, slice]]:
    """A run of `rows`, and the run of the markers around it. Neither depends on the people."""
    chromosome, by_marker = alignment.chromosome[rows], alignment.chromosome[alignment.markers]
    following = np.searchsorted(alignment.markers, rows)
    breaks = np.flatnonzero((np.diff(following) > 2 * FLANK) | (np.diff(chromosome) != 0)) + 1
    start = 0
    for end in [*breaks, len(rows)]:
        while start < end:
            stop = min(end, start + _MOST_VARIANTS, np.searchsorted(following, following[start] + _MOST_MARKERS))
            first, last = np.searchsorted(by_marker, chromosome[start] + np.arange(2))
            yield (
                slice(start, stop),
                slice(max(first, following[start] - FLANK), min(last, following[stop - 1] + FLANK)),
            )
            start = stop


def _flanks(markers: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The markers before and after each row. A marker is its own flanks."""
    either_side = np.c_[np.searchsorted(markers, rows, "right") - 1, np.searchsorted(markers, rows)]
    return either_side.clip(0, len(markers) - 1)


def _impute_window(
    calls: np.ndarray,
    typed: np.ndarray,
    wanted: np.ndarray,
    flanks: np.ndarray,
    marker_places: np.ndarray,
    wanted_places: np.ndarray,
    seed: int,
) -> np.ndarray:
    """What `read_paths` gives, for each person."""
    alleles = np.ascontiguousarray(typed.T)
    distance = np.diff(marker_places, prepend=marker_places[0])
    gaps = np.abs(marker_places[flanks] - wanted_places[:, None])
    gaps[flanks[:, 0] == flanks[:, 1], 1] = np.inf
    # The panel's part tells apart two windows in which a person happens to have the same calls.
    salt = zlib.crc32(typed[0].tobytes(), zlib.crc32(str(seed).encode()))
    sums = np.empty((len(calls), len(wanted), 2 + PATHS // 4), np.uint8)
    window, tasks = _Window(alleles, distance, wanted, flanks, gaps, salt), spans(len(calls), _PEOPLE_PER_TASK)
    for span, part in zip(tasks, parallel.spread(_Window.impute, window, [calls[span] for span in tasks]), strict=True):
        sums[span] = part
    return sums


@dataclass(frozen=True, eq=False)
class _Window:
    """The panel's side of one window."""

    alleles: np.ndarray
    distance: np.ndarray
    wanted: np.ndarray
    flanks: np.ndarray
    gaps: np.ndarray
    salt: int

    @cached_property
    def keys(self) -> np.ndarray:
        return sort_panel(self.alleles)

    def impute(self, calls: np.ndarray) -> np.ndarray:
        sums = np.empty((len(calls), len(self.wanted), 2 + PATHS // 4), np.uint8)
        table, margins = workspace(len(self.distance))
        paths = np.empty((len(self.distance), 2 * PATHS), np.uint32)
        for own, out in zip(calls, sums, strict=True):
            key = np.uint64(self.salt << 32 | zlib.crc32(own.data))
            rate = sample_paths(own, self.alleles, self.keys, self.distance, key, table, margins, paths)
            read_paths(paths, rate, key, self.wanted, self.flanks, self.gaps, out)
        return sums
