"""Which of a panel's sites a target has typed: the markers that imputation works from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.genotypes import Genotypes
from genorisk.genotypes.levels import PER_ALLELE, hard_calls
from genorisk.ledger import Ledger
from genorisk.model import VARIANT_KEY
from genorisk.transfer.imputation.hmm import NO_CALL
from genorisk.transfer.imputation.panel import Panel
from genorisk.transfer.matching import AMBIGUOUS, FLIPPED, match_variants
from genorisk.transfer.orientation import oriented_levels

_LEAST_SHARED = 0.1  # Of the sites that could be shared. Two builds share about 3% by chance.
_STRAY = 0.01
_CALL_TOLERANCE = PER_ALLELE // 5  # A dosage further than this from a whole number is no call.


@dataclass(frozen=True)
class Alignment:
    """`markers` are ascending rows of the panel. Each is row `rows` of the target, `swapped` if that counts REF.

    A row of -1 is a site of the target whose alleles do not fit. It stays a marker, without calls:
    a file of one person names fewer alleles, and must be cut into the same windows.
    same_strand: whether the target is on the panel's strand throughout.
    """

    panel: Panel
    target: Genotypes
    markers: np.ndarray
    rows: np.ndarray
    swapped: np.ndarray
    same_strand: bool

    @cached_property
    def chromosome(self) -> np.ndarray:
        """An ascending number for each row of the panel."""
        return self.panel.variants["chrom"].rle_id().to_numpy().astype(int)

    @cached_property
    def centimorgans(self) -> np.ndarray:
        return self.panel.variants["centimorgans"].to_numpy()

    @cached_property
    def reachable(self) -> np.ndarray:
        """The panel's rows that have a marker on their chromosome."""
        return np.isin(self.chromosome, self.chromosome[self.markers])

    def levels(self, markers: np.ndarray | slice, people: np.ndarray) -> np.ndarray:
        """The target's genotypes (markers, people) as levels of ALT."""
        return oriented_levels(self.target, self.rows[markers], self.swapped[markers], people)

    def calls(self, markers: slice, people: np.ndarray) -> np.ndarray:
        """Copies of ALT (people, markers)."""
        levels = self.levels(markers, people)
        calls = hard_calls(levels)
        calls[np.abs(levels - PER_ALLELE * calls.astype(np.int16)) > _CALL_TOLERANCE] = NO_CALL
        return np.ascontiguousarray(calls.T)


def align(panel: Panel, target: Genotypes, ledger: Ledger, failed: np.ndarray | None = None) -> Alignment:
    """Refuses a panel on other chromosomes or another build. The target's `failed` variants give no calls."""
    chromosomes = target.variants["chrom"].filter(target.autosomal)
    if len(panel.lacks(chromosomes)) == chromosomes.n_unique():
        raise InputError(
            f"The panel {panel.name} has only chromosome {', '.join(panel.extent['chrom'][:25])}, and lacks the "
            f"genotypes' autosomes ({', '.join(panel.lacks(chromosomes)[:25]) or 'they have none'}). Give --reference "
            "the panel's files for those, as a quoted pattern such as 'panel.chr*.bcf'."
        )
    placed = target.variants.filter(pl.col("pos") > 0)
    sites = panel.variants.select(VARIANT_KEY).with_row_index("site")
    in_place = sites.join(placed, on=["chrom", "pos"], how="semi")["site"]
    named = pl.col("id").is_in(target.variants["id"].implode()) & (pl.col("id") != ".")
    sites = sites.filter(pl.col("site").is_in(in_place.implode()) | named)
    match = match_variants(sites.drop("site").with_columns(allele_is_ref=False), target.identities)
    found = match.placement
    # Of a site's repeated rows, one is chosen by ID, so that their order in the file has no say.
    by_id = np.argsort(target.variants["id"].gather(found.rows).rank("dense").to_numpy(), kind="stable")
    first = by_id[np.unique(found.source[by_id], return_index=True)[1]]
    spanned = placed.join(panel.extent, on="chrom").filter(pl.col("pos").is_between("first", "last"))
    reach = min(len(spanned), int(panel.extent.filter(pl.col("chrom").is_in(chromosomes.implode()))["sites"].sum()))
    if match.other_build and len(first):
        raise InputError(
            f"The panel {panel.name} is on another genome build than the genotypes: their positions disagree. "
            "Use the panel's release for the genotypes' build, or lift the genotypes over."
        )
    if len(first) < max(1, _LEAST_SHARED * reach):
        raise InputError(
            f"The panel {panel.name} shares only {len(first):,} variants with the genotypes, which have "
            f"{len(spanned):,} in the stretch that it covers. It is probably on another genome build, or of another "
            "region. Use the panel's release for the genotypes' build, or lift the genotypes over."
        )
    rows, swapped = np.full(len(sites), -1), np.zeros(len(sites), bool)
    rows[found.source[first]], swapped[found.source[first]] = found.rows[first], found.swapped[first]
    kept = (rows >= 0) | sites["site"].is_in(in_place.implode()).to_numpy()
    if (failed := target.poorly_imputed if failed is None else failed) is not None:
        rows[failed[rows]] = -1
    ledger.note(
        f"The panel {panel.name} has {panel.n_haplotypes:,} haplotypes, and matches {len(first):,} of the "
        f"genotypes' {target.n_variants:,} variants."
    )
    same_strand = not (match.outcome == AMBIGUOUS).any() and (match.outcome == FLIPPED).sum() <= _STRAY * len(first)
    return Alignment(panel, target, sites["site"].to_numpy()[kept].astype(int), rows[kept], swapped[kept], same_strand)
