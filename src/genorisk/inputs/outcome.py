"""Reading the outcome that the options name: a status, a measurement, or time to an event."""

from dataclasses import replace

import numpy as np

from genorisk.errors import InputError, examples, people_text
from genorisk.formats.tables.values import Column, read_status
from genorisk.inputs.tables import TableFiles
from genorisk.ledger import Ledger
from genorisk.options.cohort import Phenotype
from genorisk.outcomes import Binary, Outcome, Quantitative, Survival

_MOST_CODES = 10  # No more different numbers than this may be codes, and not a measurement.
_STRAY_GAP = 3  # In widths of the range of all other values.
_MOST_STRAYS = 0.1


def read_outcome(
    column: Column, in_fam: bool, elsewhere: set[str], tables: TableFiles, options: Phenotype, ledger: Ledger
) -> Outcome:
    """`elsewhere` are the column's values in rows of people who were not genotyped."""
    if options.time:
        return _survival(column, in_fam, tables, options, ledger)
    stated = options.outcome or ("binary" if options.case or options.control else None)
    if (stated or ("quantitative" if options.rank_normalise else plain_kind(column))) == "quantitative":
        return _quantitative(column, options, ledger)
    return Binary(read_status(column, in_fam, options.case, options.control, ledger, elsewhere))


def plain_kind(column: Column) -> str | None:
    """What the values alone show, or None for a few numbers, which could be codes or a measurement."""
    n_values = column.labels().drop_nulls().n_unique()
    if n_values <= 2 or not column.is_numeric():
        return "binary"
    return "quantitative" if n_values > _MOST_CODES else None


def _quantitative(column: Column, options: Phenotype, ledger: Ledger) -> Quantitative:
    name, column = column.text.name, replace(column, may_be_category=False)
    values = column.numbers().to_numpy().copy()
    minus_nine = column.is_minus_nine()
    if minus_nine.any() and (np.abs(values + 9) <= 2).sum() >= max(2, minus_nine.sum() / 2):
        values[minus_nine] = -9  # It lies among values like it, so it is one of them.
    elif minus_nine.any():
        ledger.note(f"-9 in {name} was read as missing, as in PLINK ({people_text(minus_nine.sum())}).")
    if len(known := values[~np.isnan(values)]):
        ledger.note(
            f"{name} in {column.file} is a quantitative trait: {people_text(len(known))} with a median of "
            f"{np.median(known):.4g}."
        )
    return Quantitative(values, rank_normalise=options.rank_normalise)


def stray_values(outcome: Outcome, included: np.ndarray) -> np.ndarray:
    """Who has a measurement such as 9999: a few people, beyond a gap far wider than the range of all the rest."""
    stray = np.zeros(len(outcome), bool)
    if not isinstance(outcome, Quantitative) or len(np.unique(outcome.measured[included])) <= 2:
        return stray
    for sign in (1, -1):
        values = np.sort(sign * outcome.measured[included & ~stray])
        widths = values[:-1] - np.quantile(values, _MOST_STRAYS, method="higher")
        beyond = np.arange(len(values) - 1, 0, -1)
        gaps = (np.diff(values) > _STRAY_GAP * widths) & (widths > 0) & (beyond <= _MOST_STRAYS * len(values))
        if gaps.any():
            stray |= included & (sign * outcome.measured > values[gaps.argmax()])
    return stray


def _survival(column: Column, in_fam: bool, tables: TableFiles, options: Phenotype, ledger: Ledger) -> Survival:
    assert options.time is not None
    competing = np.zeros(len(column.text), bool)
    if options.competing is not None:
        competing = column.equals(options.competing)
        if not competing.any():
            seen = column.labels().drop_nulls().unique().sort()
            raise InputError(
                f"Nobody's {column.text.name} is --competing {options.competing}: it holds {examples(seen)}."
            )
    elif options.case is None and column.labels().drop_nulls().n_unique() > 2:
        raise InputError(
            f"{column.text.name} in {column.file} holds {examples(column.labels().drop_nulls().unique().sort(), 6)}. "
            "With --time it marks the event: name a competing event with --competing, and if need be the event and "
            "censoring with --case and --control."
        )
    status = read_status(column.within(~competing), in_fam, options.case, options.control, Ledger(), set())
    if (
        options.case is not None
        and (other := np.isnan(status) & ~competing & column.labels().is_not_null().to_numpy()).any()
    ):
        raise InputError(
            f"{column.text.name} also holds {examples(column.labels().filter(other).unique().sort())}. Leaving those "
            "people out would bias the risks: name the value with --competing, or recode it as censored."
        )
    time = _times(tables.column(options.time))
    entry = _times(tables.column(options.entry)) if options.entry else np.zeros(len(time))
    known = (competing | ~np.isnan(status)) & ~np.isnan(time + entry)
    outcome = Survival(np.where(known, time, np.nan), entry, known & (status == 1), known & competing, options.entry)
    ledger.note(
        f"{column.text.name} and {options.time} in {column.file}: {outcome.describe()}"
        + (f" and {outcome.competing.sum():,} competing events." if competing.any() else ".")
    )
    return outcome


def _times(column: Column) -> np.ndarray:
    return replace(column, may_be_category=False).numbers().to_numpy()


def unfollowed(outcome: Outcome, included: np.ndarray, options: Phenotype) -> dict[str, np.ndarray]:
    """Those whose time is not after their entry, by reason."""
    if not isinstance(outcome, Survival):
        return {}
    early = included & (outcome.time <= outcome.entry)
    censored = included & ~outcome.event
    if options.entry and (early & censored).sum() > censored.sum() / 2:
        raise InputError(
            f"For most people {options.time} is not after {options.entry}. Give both on one scale, such as age at the "
            "end of follow-up and age at recruitment; or leave out --entry, and name age in --covariates."
        )
    return {"had the event before entry": early & outcome.event, "no follow-up after entry": early & ~outcome.event}
