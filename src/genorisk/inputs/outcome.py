"""Reading the outcome that the options name: a status, a measurement, or time to an event."""

from dataclasses import replace

import numpy as np

from genorisk.errors import InputError, examples, people_text
from genorisk.formats.tables.values import Column, read_status
from genorisk.inputs.strays import minus_nine_is_real, repeated_codes
from genorisk.inputs.tables import TableFiles
from genorisk.ledger import Ledger
from genorisk.options.cohort import Phenotype
from genorisk.outcomes import Binary, Outcome, Quantitative, Survival

_MOST_CODES = 10  # No more different numbers than this may be codes, and not a measurement.
_CENSORED = {"censored", "censor", "alive", "living", "no event", "event-free", "none"}
_DATE = r"^\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}|^\d\d[A-Za-z]{3}\d{4}$|^(19|20)\d\d[01]\d[0-3]\d$"
_YEAR = r"^(19[5-9]|20[0-4])\d([.,]\d+)?$"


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
    if minus_nine.any() and minus_nine_is_real(values, int(minus_nine.sum())):
        values[minus_nine] = -9
    elif minus_nine.any():
        ledger.note(f"-9 in {name} was read as missing, as in PLINK ({people_text(minus_nine.sum())}).")
    if len(known := values[~np.isnan(values)]):
        ledger.note(
            f"{name} in {column.file} is a quantitative trait: {people_text(len(known))} with a median of "
            f"{np.median(known):.4g}."
        )
    return Quantitative(values, rank_normalise=options.rank_normalise)


def _survival(column: Column, in_fam: bool, tables: TableFiles, options: Phenotype, ledger: Ledger) -> Survival:
    assert options.time is not None
    competing = _competing(column, options)
    status = _events(column.within(~competing), in_fam, options)
    time = _times(tables.column(options.time), ledger, from_zero=not options.entry)
    entry = _times(tables.column(options.entry), ledger, from_zero=False) if options.entry else np.zeros(len(time))
    for group, who in ((status == 0, "without"), (status == 1, "with")):
        if np.isnan(time[group]).sum() > group.sum() / 2 and np.isnan(time[~group & ~np.isnan(status)]).mean() < 0.5:
            raise InputError(
                f"Most people {who} the event have no {options.time}, and leaving them out would bias the risks. Give "
                "everyone a time: that of the event, or else the end of their follow-up."
            )
    known = (competing | ~np.isnan(status)) & ~np.isnan(time + entry)
    outcome = Survival(np.where(known, time, np.nan), entry, known & (status == 1), known & competing, options.entry)
    marks = "".join(f", marked {label}" for label in column.labels().filter(outcome.event).head(1))
    ledger.note(
        f"{column.text.name} and {options.time} in {column.file}: {outcome.describe()}{marks}"
        + (f", and {outcome.competing.sum():,} competing events." if competing.any() else ".")
    )
    return outcome


def _competing(column: Column, options: Phenotype) -> np.ndarray:
    seen = column.labels().drop_nulls().unique().sort()
    if options.competing is None:
        if options.case is None and len(seen) > 2:
            raise InputError(
                f"{column.text.name} in {column.file} holds {examples(seen, 6)}. With --time it marks the event: name "
                "a competing event with --competing, and if need be the event and censoring with --case and --control."
            )
        return np.zeros(len(column.text), bool)
    if not (competing := column.equals(options.competing)).any():
        raise InputError(f"Nobody's {column.text.name} is --competing {options.competing}: it holds {examples(seen)}.")
    return competing


def _events(column: Column, in_fam: bool, options: Phenotype) -> np.ndarray:
    """1 for the event, 0 for censoring, NaN if unknown."""
    labels, control = column.labels(), options.control
    seen = set(labels.drop_nulls().str.to_lowercase())
    if options.case is None and control is None and len(seen) == 2 and len(censored := seen & _CENSORED) == 1:
        control = censored.pop()
    status = read_status(column, in_fam, options.case, control, Ledger(), set())
    if options.case is not None and (other := np.isnan(status) & labels.is_not_null().to_numpy()).any():
        raise InputError(
            f"{column.text.name} also holds {examples(labels.filter(other).unique().sort())}. Leaving those "
            "people out would bias the risks: name the value with --competing, or recode it as censored."
        )
    return status


def _times(column: Column, ledger: Ledger, from_zero: bool) -> np.ndarray:
    """`from_zero`: follow-up begins at 0, so that calendar years cannot be meant."""
    name, labels = column.text.name, column.labels().drop_nulls()
    if labels.str.contains(f"{_DATE}|{_YEAR}" if from_zero else _DATE).sum() > 0.9 * len(labels):
        raise InputError(
            f"{name} in {column.file} holds dates, such as {examples(labels, 1)}. Give times in years: since "
            "recruitment, or as ages, with the age at recruitment in --entry."
        )
    times = replace(column, may_be_category=False).numbers().to_numpy().copy()
    if (coded := repeated_codes(times)).any():
        ledger.caution(
            f"{examples(f'{code:g}' for code in np.unique(times[coded]))} in {name} was read as a code for missing "
            f"({people_text(coded.sum())})."
        )
        times[coded] = np.nan
    return times


def unfollowed(outcome: Outcome, included: np.ndarray, options: Phenotype) -> dict[str, np.ndarray]:
    """Those whose time is not after their entry, by reason."""
    if not isinstance(outcome, Survival):
        return {}
    early = included & (outcome.time <= outcome.entry)
    censored = included & ~outcome.event
    if (early & censored).sum() > censored.sum() / 2:
        if not options.entry:
            raise InputError(f"For most people {options.time} is 0 or less. Give the years since follow-up began.")
        raise InputError(
            f"For most people {options.time} is not after {options.entry}. Give both on one scale, such as age at the "
            "end of follow-up and age at recruitment; or leave out --entry, and name age in --covariates."
        )
    return {"had the event before entry": early & outcome.event, "no follow-up after entry": early & ~outcome.event}
