"""Variants that a sequencing file does not list, but still speaks of.

A site inside a called block is reference. So is the rest of a site where only another allele was seen, and with
`--absent reference` any site at all. To count an allele there, one must know whether it is REF.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.genotypes import Genotypes
from genorisk.genotypes.alleles import UNKNOWN_ALLELE, complement
from genorisk.genotypes.combined import Role
from genorisk.genotypes.normal_form import Genome, Kind, of_kind, snps_inside
from genorisk.transfer.agreement import Strand
from genorisk.transfer.matching import ABSENT, AMBIGUOUS, OTHER_ALLELES, Match, match_forms
from genorisk.transfer.sites import with_spans
from genorisk.transfer.spans import overlaps

NO_REFERENCE = "unlisted, and which allele is REF is unknown"
_FEWEST_WITNESSES = 20  # Listed sites that must all count ALT before the unlisted ones are taken to as well.
_STRAY_BASES = 0.1  # Of a file's REF bases, the share that may differ from its genome's.


@dataclass(frozen=True)
class AbsentSites:
    """What a site means that the target does not list: `missing`, `reference`, or None if nobody said.

    `--ref-alleles` gives either `alleles`, variants whose `other` allele is REF, or a `genome`.
    """

    meaning: str | None = None
    alleles: pl.DataFrame | None = None
    genome: Genome | None = None


def with_directions(form: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """Say which allele of an indel or MNP is REF, where `known` has those alleles one way round only."""
    key = ["chrom", "start", "allele", "other"]
    known = known.filter(of_kind(Kind.MNP, Kind.INDEL, Kind.COMPLEX)).select(*key, stated="allele_is_ref").drop_nulls()
    turned = known.with_columns(~pl.col("stated"), allele="other", other="allele")
    stated = pl.concat([known, turned]).unique().unique(key, keep="none")
    joined = form.join(stated, on=key, how="left", maintain_order="left")
    return joined.with_columns(pl.col("allele_is_ref").fill_null(pl.col("stated"))).drop("stated")


def strand_on_genome(wanted: pl.DataFrame, target: pl.DataFrame, genome: Genome) -> Strand:
    """That of the wanted SNPs, if they and the target's REF alleles all fit the genome. The builds then agree."""
    stated = _stated_bases(target)
    compared = _on_genome(stated, genome).drop_nulls("genome")
    differing = (compared["reference"] != compared["genome"]).sum()
    if differing > _STRAY_BASES * len(compared) or (len(stated) and not len(compared)):
        raise InputError(
            f"{genome.name} is not the genome of these genotypes: it has the REF base of only "
            f"{len(compared) - differing:,} of {len(stated):,} sites. Give --ref-alleles the FASTA of their build."
        )
    snps = _on_genome(wanted.filter(of_kind(Kind.SNP), pl.col("pos") > 0), genome).drop_nulls("genome")
    if not len(compared) and target["allele_is_ref"].null_count():
        return Strand.UNKNOWN  # Nothing ties a chip's file to this genome.
    snps = snps.with_columns(row=pl.int_range(pl.len(), dtype=pl.UInt32), id=pl.lit("."))
    bases = snps.with_columns(allele=pl.lit(UNKNOWN_ALLELE), other="genome", kind=pl.lit(Kind.BASE.value, pl.Int8))
    match, _ = match_forms(snps.drop("genome"), bases.drop("genome"), None)
    return Strand.UNKNOWN if match.other_build else match.strand


def _stated_bases(form: pl.DataFrame) -> pl.DataFrame:
    """The `reference` base at each `start` where a table names it."""
    rows = pl.concat([form.filter(of_kind(Kind.SNP, Kind.BASE)), snps_inside(form)])
    reference = pl.when("allele_is_ref").then("allele").otherwise("other")
    stated = rows.filter(pl.col("pos") > 0).drop_nulls("allele_is_ref").select("chrom", "start", reference=reference)
    return stated.filter(pl.col("reference") != UNKNOWN_ALLELE).unique().unique(["chrom", "start"], keep="none")


def _on_genome(table: pl.DataFrame, genome: Genome) -> pl.DataFrame:
    parts = table.partition_by("chrom")
    found = [part.with_columns(genome=genome.bases(part["chrom"][0], part["start"].to_numpy())) for part in parts]
    return pl.concat(found) if found else table.with_columns(genome=pl.lit(None, pl.String))


def unlisted_sites(
    wanted: pl.DataFrame, form: pl.DataFrame, target: Genotypes, match: Match, absent: AbsentSites
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The unmatched variants that the target speaks of, and the rows that must be called for it to do so.

    `wanted`, `form` and `absent.alleles` are normal forms. Sites have their `source`, and their alleles on the
    target's strand. Those that cannot be counted have the outcome that says why in `lost`.
    """
    assumed = absent.meaning == "reference"
    sites = wanted.rename({"row": "source"}).filter(
        match.outcome.is_in([ABSENT, OTHER_ALLELES]),
        pl.col("pos") > 0,
        pl.col("chrom").is_in(target.chromosomes),
        of_kind(Kind.SNP, Kind.BASE, Kind.MNP, Kind.INDEL, Kind.COMPLEX),
    )
    sites = _with_reference(sites, wanted, form, match, absent)
    # A variant whose direction is unknown must at least have its anchor covered.
    sites = with_spans(sites).with_columns(
        high=pl.when(pl.col("allele_is_ref").is_null()).then("low").otherwise("high")
    )
    rows = target.identities.with_row_index("row").filter(pl.col("allele_is_ref").is_not_null())
    rows = rows.select("row", chrom=form["chrom"].gather(rows["row"]), low="pos", high="end")
    site, row = overlaps(sites, rows)
    witnesses = pl.DataFrame({"source": sites["source"].gather(site), "row": rows["row"].gather(row)})
    if not assumed:
        ends_covered = [
            np.isin(
                np.arange(len(sites)), site[(rows["low"].to_numpy()[row] <= at) & (at <= rows["high"].to_numpy()[row])]
            )
            for at in (sites[name].to_numpy()[site] for name in ("low", "high"))
        ]
        sites = sites.filter(ends_covered[0] & ends_covered[1])
    _refuse_unknown_reference(sites, witnesses, target, absent)
    return sites, witnesses.with_columns(role=pl.lit(Role.WITNESS.value, pl.Int8), swapped=False)


def _with_reference(
    sites: pl.DataFrame, wanted: pl.DataFrame, form: pl.DataFrame, match: Match, absent: AbsentSites
) -> pl.DataFrame:
    """Settle `allele_is_ref` from the target, then `--ref-alleles`, then the score itself; or else give `lost`."""
    sites = sites.with_columns(known=pl.lit(None, pl.String))
    for table in (form, absent.alleles):
        if table is not None:
            sites = sites.join(_stated_bases(table), on=["chrom", "start"], how="left")
            sites = sites.with_columns(known=pl.coalesce("known", "reference")).drop("reference")
    if absent.genome:
        sites = _on_genome(sites, absent.genome).with_columns(known=pl.coalesce("known", "genome")).drop("genome")
    allele, other, known = pl.col("allele"), pl.col("other"), pl.col("known")
    one_base = of_kind(Kind.SNP, Kind.BASE) & known.is_not_null()
    if match.strand == Strand.UNKNOWN:
        flipped = one_base & (allele != known) & (other != known)
        ambiguous = one_base & (of_kind(Kind.BASE) | (complement(allele) == other))
    else:
        flipped, ambiguous = of_kind(Kind.SNP, Kind.BASE) & (match.strand == Strand.REVERSE), pl.lit(False)
    sites = sites.with_columns(
        pl.when(flipped).then(complement(pl.col(name))).otherwise(name).alias(name) for name in ("allele", "other")
    )
    stated = pl.col("allele_is_ref")
    if _counts_only_alt(wanted, form, match, sites.filter(one_base)):
        stated = stated.fill_null(False)
    sites = sites.with_columns(allele_is_ref=pl.when(one_base).then(allele == known).otherwise(stated))
    return sites.with_columns(
        lost=pl.when(ambiguous)
        .then(pl.lit(AMBIGUOUS))
        .when(one_base & of_kind(Kind.SNP) & (allele != known) & (other != known))
        .then(pl.lit(OTHER_ALLELES))
        .when(pl.col("allele_is_ref").is_null())
        .then(pl.lit(NO_REFERENCE))
    ).drop("known")


def _counts_only_alt(wanted: pl.DataFrame, form: pl.DataFrame, match: Match, settled: pl.DataFrame) -> bool:
    """Whether every variant of the score whose REF is known counts ALT, and they are too many for chance."""
    placement = match.placement
    listed = (form["allele_is_ref"].gather(placement.rows) != pl.Series(placement.swapped)).drop_nulls()
    counts_ref = listed.any() or (settled["allele"] == settled["known"]).any() or wanted["allele_is_ref"].any()
    return not counts_ref and len(listed) + len(settled) >= _FEWEST_WITNESSES


def _refuse_unknown_reference(
    sites: pl.DataFrame, witnesses: pl.DataFrame, target: Genotypes, absent: AbsentSites
) -> None:
    """Leaving out just the SNPs at which a person has the reference would bias every score."""
    unknown = sites.filter(pl.col("lost") == NO_REFERENCE, of_kind(Kind.SNP, Kind.BASE))
    if absent.meaning == "missing" or absent.alleles is not None or absent.genome or not len(unknown):
        return
    if absent.meaning == "reference":
        cause = "--absent reference must know each site's reference allele"
    else:
        rows = witnesses.join(unknown, on="source", how="semi")["row"]
        if not (target.variants["allele"].gather(rows) == UNKNOWN_ALLELE).any():
            return
        cause = f"{len(unknown):,} variants lie in blocks of the gVCF, which do not name their reference alleles"
    raise InputError(
        f"{cause}, and the listed sites do not show that this score always counts the other one. "
        "Give --ref-alleles the genome's FASTA, or a .pvar or a VCF of the sites."
    )
