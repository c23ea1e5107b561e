"""The results of a GWAS, as any common program writes them."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.formats.gwas.statistics import ZRule, minus_log_p, sample_sizes, stated_counts
from genorisk.formats.gwas.variant_file import (
    GENETIC_TESTS,
    VariantFile,
    effect_allele_frequency,
    name_of,
    names_one_allele,
    repeated_rows,
)
from genorisk.formats.tables.archives import tables_in
from genorisk.formats.tables.roles import Roles
from genorisk.genotypes.alleles import NO_ID, physical_chromosome
from genorisk.ld.gwas import OPTIONAL_COLUMNS, Gwas
from genorisk.ledger import Ledger
from genorisk.model import VARIANT_KEY

_ROLES = (
    *("beta", "ratio", "error", "lower", "upper", "z", "chi_square", "p", "log_p", "direction"),
    *("n", "n_effective", "half_n_effective", "cases", "controls"),
    *("frequency", "likely_frequency", "alt_frequency", "mean_copies", "info"),
)
NOT_IN_PANEL = "not in the LD panel"
_NO_STATISTIC = "no usable statistic"


def read_gwas(
    path: Path, ledger: Ledger, columns: Sequence[str] | None = None, keep: pl.DataFrame | None = None
) -> Gwas:
    """`columns` are the user's namings. Rows that share neither position nor ID with `keep` are never held.

    The tables of a ZIP are parts of one study.
    """
    panel = None if keep is None else _Panel(keep)
    parts: list[pl.DataFrame] = []
    dropped: Counter[str] = Counter()
    for table in tables_in(path):
        file = VariantFile.open(table, columns, path)
        parts += _usable_rows(file, panel, ledger)
        dropped += file.counts
    if not parts:
        raise InputError(f"{path} has no rows below its header.")
    rows = _each_once(pl.concat(parts, rechunk=False), path, dropped)
    if not len(rows) and (_NO_STATISTIC in dropped or NOT_IN_PANEL not in dropped):
        reasons = ", ".join(f"{count:,} with {reason}" for reason, count in dropped.items())
        raise InputError(f"{path} has no usable result: {reasons}. If columns were misread, see --columns.")
    fraction = rows["case_fraction"].median()
    return Gwas(
        name=name_of(path),
        variants=pl.DataFrame([rows[name] for name in (*VARIANT_KEY, "z", *OPTIONAL_COLUMNS)]),
        build=file.build(),
        rows_read=len(rows) + dropped.total(),
        dropped=dict(dropped),
        case_fraction=fraction if isinstance(fraction, float) and 0 < fraction < 1 else None,
        from_ratios=file.layout.has("ratio"),
    )


def read_leading(path: Path, most: int, columns: Sequence[str] | None = None) -> pl.DataFrame | None:
    """The strongest variants, in order; None if the file has no p-values or z-scores, and so is a list."""
    leading = None
    for table in tables_in(path):
        file = VariantFile.open(table, columns, path)
        has = file.layout.has
        has_z = has("z") or (has("beta", "ratio") and has("error", "lower")) or (has("chi_square") and has("direction"))
        if not has("p", "log_p") and not (has_z and file.allele_column):
            return None
        file.require_variants()
        for variants, cells in file.chunks(("p", "log_p") if has("p", "log_p") else _ROLES, tests=GENETIC_TESTS):
            strength = minus_log_p(cells) if has("p", "log_p") else ZRule().statistics(cells)["z"].abs()
            rows = variants.with_columns(strength=strength).drop_nulls("strength")
            if leading is not None:
                weakest = leading["strength"][-1] if len(leading) == most else -1
                rows = pl.concat([leading, rows.filter(pl.col("strength") > weakest)])
            leading = rows.sort("strength", descending=True, maintain_order=True).head(most)
    if leading is None or not len(leading):
        raise InputError(f"{path} has no p-values. Give summary statistics, or a list of variant IDs alone.")
    return leading.select(*VARIANT_KEY, "allele_is_ref")


def _usable_rows(file: VariantFile, panel: "_Panel | None", ledger: Ledger) -> list[pl.DataFrame]:
    _require_statistics(file)
    counts = stated_counts(file)
    rule, parts = None, []
    for variants, cells in file.chunks(_ROLES):
        rule = rule or ZRule.of(cells, file)
        tests = {
            "no position or ID": (variants["pos"] > 0) | (variants["id"] != NO_ID),
            "no single effect allele": names_one_allele(variants),
        }
        if panel:
            tests[NOT_IN_PANEL] = panel.has(variants)
        kept = _passing(file, tests)
        rows = _results(variants.filter(kept), cells.only(kept), rule, counts)
        parts.append(rows.filter(_passing(file, {_NO_STATISTIC: rows["z"].is_not_null()})))
    _describe(file, rule, ledger)
    return parts


def _require_statistics(file: VariantFile) -> None:
    has = file.layout.has
    file.require_variants()
    file.require_effect_allele()
    if has("z"):
        return
    if has("weight", "weight_1") and not has("error", "p", "log_p"):
        raise InputError(
            f"{file.path} holds a score's weights, with no standard errors or p-values, and so is no GWAS. "
            "Give it to predict, or to train --scores."
        )
    if not has("beta", "ratio", "direction"):
        raise file.lacks("the direction of an effect: β, an odds ratio or z", "beta=NAME, ratio=NAME or z=NAME")
    if not has("p", "log_p", "chi_square") and not (has("beta", "ratio") and has("error", "lower")):
        raise file.lacks("a standard error or a p-value", "error=NAME or p=NAME")


class _Panel:
    """The positions and IDs of some variants as sorted hashes, in which each chunk is looked up."""

    def __init__(self, variants: pl.DataFrame) -> None:
        self._places = np.sort(self._place_keys(variants.filter(pl.col("pos") > 0)))
        self._ids = np.sort(variants["id"].filter(variants["id"] != NO_ID).hash().to_numpy())

    @staticmethod
    def _place_keys(variants: pl.DataFrame) -> np.ndarray:
        # Shifting the hash down keeps neighbouring positions together, and so the search in the cache.
        chromosome = physical_chromosome(pl.col("chrom")).hash() // 2
        return variants.select(chromosome + pl.col("pos").cast(pl.UInt64)).to_series().to_numpy()

    def has(self, variants: pl.DataFrame) -> pl.Series:
        found = _among(self._place_keys(variants), self._places)
        found[~found] = _among(variants["id"].hash().to_numpy()[~found], self._ids)
        return pl.Series(found)


def _among(keys: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    found = np.zeros(len(keys), bool)
    if len(ordered):
        order = np.argsort(keys)
        found[order] = ordered.take(np.searchsorted(ordered, keys[order]), mode="clip") == keys[order]
    return found


def _passing(file: VariantFile, tests: dict[str, pl.Series]) -> pl.Series:
    """The rows that pass every test. Each other row is counted under the first that it fails."""
    kept = pl.repeat(True, len(next(iter(tests.values()))), eager=True)
    for reason, passes in tests.items():
        file.count(reason, int((kept & ~passes).sum()))
        kept &= passes
    return kept


def _results(
    variants: pl.DataFrame, cells: Roles, rule: ZRule, counts: tuple[float | None, float | None]
) -> pl.DataFrame:
    rows = variants.with_columns(
        **rule.statistics(cells),
        **sample_sizes(cells, *counts),
        frequency=effect_allele_frequency(variants, cells),
        info=cells.raw("info").cast(pl.Float64, strict=False).fill_nan(None),  # Typed variants may have a word here.
    )
    possible = pl.when(pl.col("frequency").is_between(0, 1)).then("frequency")
    cells.refuse(rows["frequency"] > 1.001, "the frequency is above 1. To leave it unread, give --columns frequency=.")
    return rows.with_columns(possible).cast({**OPTIONAL_COLUMNS, "case_fraction": pl.Float32})  # type: ignore[dict-item]


def _each_once(rows: pl.DataFrame, path: Path, dropped: Counter[str]) -> pl.DataFrame:
    """A repeated result counts once. Of different results for one variant, none can be preferred."""
    repeated = repeated_rows(rows, ["allele_is_ref"])
    if not len(repeated):
        return rows
    differing = pl.col("z").n_unique().over("variant") > 1
    conflicts = repeated.filter(differing)["row"]
    copies = repeated.filter(~differing & ~pl.col("variant").is_first_distinct())["row"]
    if len(conflicts) > len(rows) / 2:
        raise InputError(
            f"{path} has several different results for most variants, so it holds several traits, studies or tests. "
            "Give each a file of its own."
        )
    dropped += Counter({"different results for one variant": len(conflicts), "a repeated row": len(copies)})
    return rows.filter(~pl.int_range(pl.len()).is_in(pl.concat([conflicts, copies]).cast(pl.Int64).implode()))


def _describe(file: VariantFile, rule: ZRule | None, ledger: Ledger) -> None:
    layout = f", in the layout of {file.layout.tool}," if file.layout.tool else ""
    ledger.note(f"The effects of {file.path.name}{layout} were read as those of its column {file.allele_column}.")
    if rule and rule.p_first:
        ledger.note(f"The z-scores of {file.path.name} come from its p-values, since its errors are rounded.")
