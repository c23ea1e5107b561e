"""`--trait a,b,c`: which columns it names, and the options that each of them takes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from genorisk.errors import InputError, examples
from genorisk.inputs.outcome import plain_kind
from genorisk.inputs.tables import TableFiles
from genorisk.options.cohort import CohortOptions
from genorisk.options.values import split_columns

Chosen = TypeVar("Chosen", bound=CohortOptions)

NO_TIME = "-"
# Among traits of several kinds, these options go only to the kinds that can use them. None is an unclear kind.
_FOR_KINDS: dict[str, tuple[str | None, ...]] = {
    "outcome": (None,),
    "case": ("binary", "survival", None),
    "control": ("binary", "survival", None),
    "rank_normalise": ("quantitative", None),
    "entry": ("survival",),
    "competing": ("survival",),
    "horizon": ("survival",),
    "prevalence": ("binary", None),
}


def several_traits(options: Chosen, tables: TableFiles) -> dict[str, Chosen] | None:
    """Each trait's options, as if it were run alone; or None if `--trait` is one column, whatever its name holds."""
    if not options.trait or "," not in options.trait or (tables.pheno and tables.pheno.find(options.trait)):
        return None
    if getattr(options, "remove_overlap", False):
        raise InputError("--remove-overlap needs the GWAS to be of the trait itself. Train that trait on its own.")
    times = _times(split_columns(options.trait), options, tables)
    kinds = {name: "survival" if time else _kind(name, tables) for name, time in times.items()}
    changes: dict[str, dict[str, Any]] = {name: {"trait": name, "time": time} for name, time in times.items()}
    for option, wanted in _FOR_KINDS.items():
        # An option that suits no trait stays, to be refused as it would be for one.
        if hasattr(options, option) and any(kind in wanted for kind in kinds.values()):
            for name in (name for name, kind in kinds.items() if kind not in wanted):
                changes[name][option] = getattr(type(options), option)
    if options.outcome == "quantitative" and options.case is options.control is None:
        kinds = {name: kind or "quantitative" for name, kind in kinds.items()}
    for name, prevalence in _prevalences(kinds, options).items():
        changes[name]["prevalence"] = prevalence
    return {name: replace(options, **change) for name, change in changes.items()}


def _times(traits: Sequence[str], options: CohortOptions, tables: TableFiles) -> dict[str, str | None]:
    if not traits:
        raise InputError("--trait names no column.")
    if not options.time:
        return dict.fromkeys(traits)
    times = [options.time] if tables.has(options.time) else split_columns(options.time)
    if len(times) != len(traits):
        raise InputError(
            f"--trait names {len(traits)} columns and --time {len(times)}. Each event ends follow-up at a time of its "
            f"own, so give a --time for each trait, in order, with {NO_TIME} for one that has none."
        )
    if len(set(zip(traits, times, strict=True))) > len(set(traits)):
        raise InputError("--trait names one column twice, with different --time. Give each its own run.")
    return {trait: None if time == NO_TIME else time for trait, time in zip(traits, times, strict=True)}


def _kind(name: str, tables: TableFiles) -> str | None:
    """A column that cannot be read has no say in who takes an option. It fails later, with its reason."""
    try:
        return plain_kind(tables.pheno.column(name)) if tables.pheno else None
    except InputError:
        return "unreadable"


def _prevalences(kinds: Mapping[str, str | None], options: CohortOptions) -> dict[str, float | None]:
    """From `--prevalence trait=P,trait=P`. One figure for two diseases would give one of them wrong risks."""
    given = getattr(options, "prevalence", None)
    diseases = [name for name, kind in kinds.items() if kind in _FOR_KINDS["prevalence"]]
    if isinstance(given, dict) and not getattr(options, "strata", None):
        if unknown := [name for name in given if name not in kinds]:
            raise InputError(f"--prevalence names {examples(unknown)}, which is not in --trait. Levels need --strata.")
        return {name: given.get(name) for name in kinds}
    if given is not None and len(diseases) > 1:
        raise InputError(
            f"Each disease has its own prevalence: give --prevalence {diseases[0]}=P,{diseases[1]}=P. "
            "With --strata, train each disease in a run of its own."
        )
    return {}
