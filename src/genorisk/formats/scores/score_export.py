"""A model's weights out: PGS Catalog 2.0, a PLINK score file, or a plain table."""

import gzip
from pathlib import Path

import polars as pl

from genorisk.errors import InputError, examples
from genorisk.formats.text import read_start
from genorisk.genotypes.alleles import NO_ID, physical_chromosome
from genorisk.ledger import Ledger
from genorisk.model import BY_COPIES, VARIANT_KEY, RiskModel

_PGS_TITLE = "###PGS CATALOG SCORING FILE"
_OURS = "##genorisk:"
_PLINK = ["ID", "effect_allele", "genorisk"]
_TSV = [*VARIANT_KEY, "weight", "frequency"]


def is_export(path: Path) -> bool:
    try:
        start = read_start(path)
    except (OSError, EOFError):
        return False
    headers = tuple("\t".join(names) + "\n" for names in (_PLINK, _TSV))
    return start.startswith(headers) or (start.startswith(_PGS_TITLE) and _OURS in start)


def write_export(text: str, path: Path, compressed: bool) -> None:
    path.write_bytes(gzip.compress(text.encode(), mtime=0) if compressed else text.encode())


def _check_additive(model: RiskModel, layout: str) -> None:
    if not model.score.is_additive:
        raise InputError(
            f"The model holds dominant or recessive weights, which --format {layout} cannot express. Use --format pgs."
        )


def as_tsv(model: RiskModel) -> pl.DataFrame:
    _check_additive(model, "tsv")
    return model.variants.select(_TSV)


def as_plink(model: RiskModel, ledger: Ledger) -> pl.DataFrame:
    """PLINK finds variants by ID alone, so one that has none of its own gets PLINK's `@:#:$r:$a`."""
    _check_additive(model, "plink")
    nameless = (pl.col("id") == NO_ID) | pl.col("id").is_duplicated()
    if count := len(model.variants.filter(nameless)):
        ledger.caution(
            f"{count:,} variants have no ID of their own, and are written as chrom:pos:other:allele. "
            "Name the target's alike, with plink2 --set-missing-var-ids '@:#:$r:$a'."
        )
    place = pl.concat_str("chrom", "pos", "other", "allele", separator=":")
    table = model.variants.select(pl.when(nameless).then(place).otherwise("id"), "allele", "weight")
    table.columns = _PLINK
    return table


def as_pgs(model: RiskModel) -> pl.DataFrame:
    variants = model.variants
    alleles = pl.concat([variants["allele"], variants["other"]])
    if len(odd := alleles.filter(~alleles.str.contains("^[ACGT]+$")).unique(maintain_order=True)):
        raise InputError(
            f"The PGS Catalog needs alleles as bases, and this model has {examples(odd)}. Use --format tsv."
        )
    placed = (pl.col("pos") > 0) & (pl.col("chrom") != "0")
    table = variants.select(
        rsID=pl.when(pl.col("id").str.contains(r"^rs\d+$")).then("id"),
        chr_name=pl.when(pl.col("chrom") != "0").then(physical_chromosome(pl.col("chrom"))),
        chr_position=pl.when(placed).then("pos"),
        effect_allele="allele",
        other_allele="other",
        effect_weight="weight",
        allelefrequency_effect="frequency",
    )
    if not model.score.is_additive:
        by_dosage = {f"dosage_{copies}_weight": variants[name] for copies, name in enumerate(BY_COPIES)}
        table = table.drop("effect_weight").with_columns(**by_dosage)
    if lost := len(table.filter(pl.col("rsID").is_null(), pl.col("chr_position").is_null())):
        raise InputError(
            f"The PGS Catalog needs an rsID or a position, and {lost:,} variants have neither. Use --format tsv."
        )
    return table.select(column.name for column in table if column.count() or not len(table))


def pgs_header(model: RiskModel, name: str, build: str | None) -> str:
    def plain(text: object) -> str:
        return " ".join(str(text).replace("=", " ").split())

    lines = [
        f"{_PGS_TITLE} - see https://www.pgscatalog.org/downloads/#dl_ftp_scoring for additional information",
        "#format_version=2.0",
        "##POLYGENIC SCORE (PGS) INFORMATION",
        f"#pgs_id={plain(name)}",
        f"#pgs_name={plain(name)}",
        f"#trait_reported={plain(model.provenance.get('trait', 'NR'))}",
        "#weight_type=beta",
        f"#genome_build={build or 'NR'}",
        f"#variants_number={model.n_variants}",
        f"{_OURS} its score is the weighted sum minus {model.score.mean_sum!r}",
    ]
    return "".join(f"{line}\n" for line in lines)
