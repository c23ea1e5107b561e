"""Facts about alleles, as Polars expressions on a table of variants."""

import polars as pl

UNKNOWN_ALLELE = "0"
NO_ID = "."
_NUMBERS = {"X": "900", "Y": "901", "XY": "902", "MT": "903"}


def physical_chromosome(chromosome: pl.Expr) -> pl.Expr:
    """PLINK calls the pseudoautosomal regions XY, where other formats call them X."""
    return chromosome.replace("XY", "X")


def chromosome_order(name: str) -> str:
    """A key that sorts chromosomes as PLINK does, and other contigs after them."""
    return _NUMBERS.get(name, name).zfill(3) if name.isdigit() or name in _NUMBERS else f"~{name}"


def is_rsid(name: pl.Expr) -> pl.Expr:
    return name.str.starts_with("rs")


def complement(allele: pl.Expr) -> pl.Expr:
    """A base as the other strand reads it. Longer alleles are left alone: files do not flip them."""
    return allele.replace({"A": "T", "T": "A", "C": "G", "G": "C"})


def is_snp() -> pl.Expr:
    bases = ["A", "C", "G", "T"]
    return pl.col("allele").is_in(bases) & pl.col("other").is_in(bases)


def is_palindromic() -> pl.Expr:
    """A/T and C/G SNPs, which look the same on both strands."""
    return is_snp() & (complement(pl.col("allele")) == pl.col("other"))


def reveals_strand() -> pl.Expr:
    return is_snp() & ~is_palindromic()
