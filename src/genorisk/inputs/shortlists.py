"""Candidate variants that come from outside the cohort."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from genorisk.cohort import Cohort
from genorisk.errors import InputError, examples
from genorisk.formats.genotypes.genotype_files import lists_variants, read_variant_list
from genorisk.formats.gwas.catalog import Catalog
from genorisk.formats.gwas.gwas_vcf import declares_results
from genorisk.formats.gwas.results import read_leading
from genorisk.formats.text import read_start
from genorisk.options.fitting import MOST_PRESELECTED, Shortlists
from genorisk.transfer.matching import match_variants

_BY_CHANCE = 0.05  # On another build, even imputed genotypes have a variant at fewer of the positions than this.
_LEADING_ROWS = 500_000


def read_catalog(options: Shortlists) -> Catalog | None:
    if options.catalog_trait and not options.catalog:
        raise InputError("--catalog-trait needs --catalog FILE.")
    if (options.catalog_ancestry and not options.catalog_trait) or (
        options.catalog_ancestries and not options.catalog_ancestry
    ):
        raise InputError("--catalog-ancestries needs --catalog-ancestry, which needs --catalog-trait.")
    if options.catalog and not options.catalog_trait:
        raise InputError("Say with --catalog-trait which trait's SNPs to take from --catalog.")
    return Catalog.read(options.catalog) if options.catalog else None


def with_shortlists(cohort: Cohort, options: Shortlists, catalog: Catalog | None) -> Cohort:
    """The cohort with `lists` filled in."""
    lists = {}
    if catalog and options.catalog_trait:
        catalog = catalog.for_trait(options.catalog_trait)
        cohort.ledger.note(f"Catalog traits: {examples(catalog.rows['trait'].value_counts(sort=True)['trait'], 6)}.")
        lists["catalog_trait"] = _reported(cohort, catalog, "Catalog SNPs")
        if options.catalog_ancestry:
            catalog = catalog.for_ancestry(options.catalog_ancestry, options.catalog_ancestries)
            lists["catalog_ancestry"] = _reported(
                cohort, catalog, f"Catalog SNPs from {options.catalog_ancestry} studies"
            )
    if options.candidates:
        lists["candidates"] = _listed(cohort, options.candidates, options)
    if lists:
        cohort.ledger.caution(
            "Catalog SNPs and outside lists leak if this cohort helped to discover them. Its test figures are then "
            "too high, and nothing in the data can show it."
        )
    return replace(cohort, lists=lists)


def _reported(cohort: Cohort, catalog: Catalog, what: str) -> np.ndarray:
    reported = catalog.variants()
    if nameless := catalog.rows["snps"].str.strip_chars().is_in(["", "NR"]).sum():
        cohort.ledger.note(f"Rows that name no SNP, or are cut short, were left out of the {what}: {nameless:,}.")
    found = _sites(reported, cohort.genotypes.variants)
    account = f"{found['snp'].n_unique():,} of {reported['snp'].n_unique():,} {what} are in the genotypes."
    return _checked(cohort, found["row"].to_numpy().astype(int), account, reported)


def _sites(reported: pl.DataFrame, variants: pl.DataFrame) -> pl.DataFrame:
    """Each reported `snp` with its `row`: by ID, and else by position unless the builds differ.

    The Catalog names no alleles, and a candidate needs none, so this is not a job for the matcher.
    """
    ours = variants.select("id", "chrom", "pos").with_row_index("row")
    named = reported.join(ours, on="id", suffix="_here")
    placed = reported.filter(pl.col("pos") > 0)
    in_place = placed.join(ours.drop("id"), on=["chrom", "pos"])
    telling = named.filter(pl.col("pos") > 0, pl.col("pos_here") > 0)
    if len(telling):
        same_build = 2 * (telling["pos"] == telling["pos_here"]).sum() > len(telling)
    else:
        same_build = in_place["snp"].n_unique() > _BY_CHANCE * placed["snp"].n_unique()
    by_position = in_place.join(named, on="snp", how="anti") if same_build else in_place.clear()
    return pl.concat(found.select("snp", "row") for found in (named, by_position))


def _listed(cohort: Cohort, path: Path, options: Shortlists) -> np.ndarray:
    is_list = lists_variants(path) and not declares_results(read_start(path))
    leading = None if is_list else read_leading(path, _LEADING_ROWS, options.columns)
    if leading is None:
        rows = np.flatnonzero(read_variant_list(path, cohort.genotypes.variants))
        return _checked(cohort, rows, f"{len(rows):,} variants listed in {path.name} are in the genotypes.", None)
    placement = match_variants(leading, cohort.genotypes.identities).placement
    rows = placement.rows[np.argsort(placement.source, kind="stable")]
    rows = rows[cohort.eligible[rows]][: options.candidates_top]
    return _checked(
        cohort,
        rows,
        f"The {len(rows):,} strongest variants of {path.name} that are in the genotypes were taken.",
        leading,
    )


def _checked(cohort: Cohort, rows: np.ndarray, account: str, wanted: pl.DataFrame | None) -> np.ndarray:
    rows = np.unique(rows[cohort.eligible[rows]])
    if not len(rows):
        theirs = "" if wanted is None else f" They are named like {examples(wanted['id'])}."
        ours = examples(cohort.genotypes.variants["id"])
        raise InputError(
            f"No candidate can be used. {account}{theirs} The genotypes have {ours}: give both the same rsIDs."
        )
    if len(rows) > MOST_PRESELECTED:
        raise InputError(f"{account} The limit on candidates is {MOST_PRESELECTED:,}; use --extract for more.")
    cohort.ledger.note(account)
    return rows
