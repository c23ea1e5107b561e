"""A z-score and a sample size from whichever statistics a GWAS reports."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.formats.gwas.variant_file import VariantFile
from genorisk.formats.tables.roles import Roles

_WIDTH_OF_95 = 2 * 1.959964
_FEWEST_TO_JUDGE = 20


def minus_log_p(cells: Roles) -> pl.Series:
    """−log10 p. METAL writes the logarithm with its sign, and others without."""
    log_p = cells.numbers("log_p", infinite=True).abs()
    if "p" not in cells.found or not log_p.null_count():
        return log_p
    p = cells.raw("p").cast(pl.Float64, strict=False).fill_nan(None)
    from_p = -p.log10()
    unread = (p.is_null() | (p < 1e-300)).arg_true()
    if len(unread):
        from_p = from_p.scatter(unread, _minus_log_of_text(cells.only(p.is_null() | (p < 1e-300))))
    cells.refuse(from_p.is_nan() | (from_p < 0), "the p-value is not a number from 0 to 1.")
    return log_p.fill_null(from_p)


def _minus_log_of_text(cells: Roles) -> pl.Series:
    """A p-value such as 1E-1000 is no float, so its parts are read apart. Whatever is no number gives NaN."""
    text = cells.text("p")
    parts = text.str.to_lowercase().str.replace(",", ".").str.strip_prefix("<").str.split_exact("e", 1).struct.unnest()
    digits, power = (part.cast(pl.Float64, strict=False) for part in parts.fill_null("0"))
    return (-digits.log10() - power).fill_null(np.nan).set(text.is_null(), None)


def _size_of_z(log_p: pl.Series) -> pl.Series:
    """|z| of a two-sided p-value."""
    from scipy.special import ndtri_exp

    return _finite(pl.Series(-ndtri_exp(-log_p.to_numpy() * np.log(10) - np.log(2))))


def _finite(values: pl.Series) -> pl.Series:
    return values.set(~values.is_finite().fill_null(False), None)


def effects(cells: Roles) -> pl.Series:
    """β, or else the logarithm of the ratio."""
    beta = _finite(cells.numbers("beta", infinite=True))
    if "ratio" in cells.found and beta.null_count():
        ratio = cells.numbers("ratio", infinite=True)
        name = cells.found["ratio"]
        cells.refuse(ratio < 0, f"{name} is not a positive ratio. If it is a logarithm, give --columns beta={name}.")
        beta = beta.fill_null(_finite(ratio.log()))
    return beta


def refuse_ratios_named_as_effects(values: pl.Series, file: VariantFile, role: str) -> None:
    """The effects of a GWAS lie around 0, and ratios around 1."""
    values, name = values.drop_nulls(), file.layout.columns[role]
    if role in file.layout.named or len(values) < _FEWEST_TO_JUDGE or (values <= 0).any():
        return
    if 0.8 < np.median(values.to_numpy()) < 1.25:
        raise InputError(
            f"In {file.path}, {name} is always positive and usually near 1, as ratios are. Say which it holds, with "
            f"--columns ratio={name} or --columns {role}={name}."
        )


@dataclass(frozen=True)
class ZRule:
    """How one file's z-scores are found. It is settled on the first rows, so that all rows are treated alike.

    p_first: β and its error are rounded so far that the p-value tells more than their quotient.
    z_first: the user named the column of z-scores.
    """

    p_first: bool = False
    z_first: bool = False

    @classmethod
    def of(cls, cells: Roles, file: VariantFile) -> Self:
        if "beta" in cells.found:
            refuse_ratios_named_as_effects(cells.numbers("beta", infinite=True), file, "beta")
        p_first = False
        if "error" in cells.found and file.layout.has("p", "log_p"):
            _refuse_disagreement(cells, file)
            p_first = _digits(cells, "error") <= 2 < _digits(cells, "log_p" if "log_p" in cells.found else "p")
        return cls(p_first, z_first="z" in file.layout.named)

    def statistics(self, cells: Roles) -> dict[str, pl.Series]:
        """`z`, `beta` and `error`, each null where it cannot be had."""
        beta, error = effects(cells), _finite(cells.numbers("error", infinite=True))
        error = error.set((error <= 0).fill_null(False), None)
        sign = beta.sign().fill_null(_directions(cells))
        stated, quotient = _finite(cells.numbers("z", infinite=True)), beta / error
        z = stated.fill_null(quotient) if self.z_first else quotient.fill_null(stated)
        if z.null_count():
            z = z.fill_null(sign * _finite(cells.numbers("chi_square", infinite=True).sqrt()))
        if z.null_count() or self.p_first:
            from_p = sign * _size_of_z(minus_log_p(cells))
            z = from_p.fill_null(z) if self.p_first and not self.z_first else z.fill_null(from_p)
        if error.null_count() and {"lower", "upper"} <= set(cells.found):
            lower, upper = (cells.numbers(role, infinite=True) for role in ("lower", "upper"))
            of_ratio = cells.numbers("ratio", infinite=True).is_not_null()
            width = (upper / lower).log().zip_with(of_ratio, upper - lower)
            error = error.fill_null(_finite(width.set((width <= 0).fill_null(False), None) / _WIDTH_OF_95))
            z = z.fill_null(beta / error)
        return {"z": _finite(z), "beta": beta, "error": error}


def _directions(cells: Roles) -> pl.Series:
    """From a signed number, or from + and −. Of several signs, as METAL's for each study, none is the total's."""
    text = cells.text("direction")
    return text.replace({"+": "1", "-": "-1"}).cast(pl.Float64, strict=False).fill_nan(None).sign()


def _digits(cells: Roles, role: str) -> float:
    """The usual number of significant digits."""
    digits = cells.text(role).drop_nulls().head(5000).str.replace(r"[eE].*", "").str.replace_all(r"\D", "")
    return float(np.median(digits.str.strip_chars_start("0").str.len_bytes().to_numpy())) if len(digits) else 0


def _refuse_disagreement(cells: Roles, file: VariantFile) -> None:
    """An error on another scale than its effect, or a p-value of another test, shows in most rows."""
    cells = cells.only(pl.int_range(len(cells), eager=True) < 5000)
    from_p = _size_of_z(minus_log_p(cells))
    ratios = _finite((effects(cells) / cells.numbers("error", infinite=True)).abs() / from_p).filter(from_p > 0.5)
    if ratios.count() < _FEWEST_TO_JUDGE or {"error", "p", "log_p"} & set(file.layout.named):
        return
    if not 0.5 < (usual := float(np.median(ratios.drop_nulls().to_numpy()))) < 2:
        raise InputError(
            f"In {file.path}, the effects over {cells.found['error']} are {usual:.2g} times the z-scores that the "
            "p-values imply, so a column is not what its name suggests. Name the right ones with "
            "--columns beta=NAME,error=NAME, or use the p-values alone with --columns error=."
        )


def stated_counts(file: VariantFile) -> tuple[float | None, float | None]:
    """The study's cases and controls, from its header (in daner, FRQ_A_cases and FRQ_U_controls) or metadata."""
    if file.vcf:
        return file.vcf.total("Cases"), file.vcf.total("Controls")
    found = [re.search(rf"\bFRQ_{group}_(\d+)", " ".join(file.table.names)) for group in "AU"]
    if found[0] and found[1]:
        return float(found[0][1]), float(found[1][1])
    cases, controls = (file.described(name) or "" for name in ("case_count", "control_count"))
    return (float(cases), float(controls)) if cases.isdecimal() and controls.isdecimal() else (None, None)


def sample_sizes(cells: Roles, cases: float | None, controls: float | None) -> dict[str, pl.Series]:
    """`n`, which is 4 / (1/cases + 1/controls) wherever those are known, and each row's `case_fraction`."""
    total, of_cases = cells.numbers("n"), cells.numbers("cases")
    of_cases = of_cases.set((of_cases <= 0).fill_null(False), None)
    total = (of_cases + cells.numbers("controls")).fill_null(total)
    fraction = of_cases / total
    if cases or controls:
        total = total.fill_null((cases or 0) + (controls or 0))
    if cases and controls:
        fraction = fraction.fill_null(cases / (cases + controls))
    from_counts = (4 * fraction * (1 - fraction) * total).fill_null(total)
    n = cells.numbers("n_effective").fill_null(2 * cells.numbers("half_n_effective")).fill_null(from_counts)
    return {"n": n.set((n <= 0).fill_null(False), None), "case_fraction": fraction}
