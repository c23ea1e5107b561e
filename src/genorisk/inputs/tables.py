"""The tables and lists of people that every command takes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.formats.tables.identities import read_people_list
from genorisk.formats.tables.phenotypes import PeopleTable, read_people_table
from genorisk.formats.tables.values import Column
from genorisk.genotypes import Genotypes
from genorisk.ledger import Ledger
from genorisk.options.cohort import Tables
from genorisk.outcomes import Outcome


class TableFiles:
    """The `--pheno` and `--covar` tables. A column is looked for in `--covar` first."""

    def __init__(
        self, options: Tables, people: pl.DataFrame, traits: Sequence[str] | None, names: Sequence[str], ledger: Ledger
    ) -> None:
        def read(path: Path | None, requested: list[str]) -> PeopleTable | None:
            return read_people_table(path, requested, people, options.id_column, ledger) if path else None

        self.covar = read(options.covar, list(names))
        elsewhere = [name for name in names if not (self.covar and self.covar.find(name))]
        self.pheno = read(options.pheno, [*(traits or ()), *elsewhere])

    def has(self, name: str) -> bool:
        return any(table and table.find(name) for table in (self.covar, self.pheno))

    def column(self, name: str) -> Column:
        tables = [table for table in (self.covar, self.pheno) if table]
        if not tables:
            raise InputError(f"There is no table to read {name!r} from. Give one with --pheno or --covar.")
        return next((table for table in tables if table.find(name)), tables[0]).column(name)


def unwanted_people(people: pl.DataFrame, options: Tables, ledger: Ledger) -> dict[str, np.ndarray]:
    """Those whom `--keep` and `--remove` leave out, by reason."""
    unwanted = {}
    if options.keep:
        unwanted["not in --keep"] = ~read_people_list(options.keep, people, ledger)
    if options.remove:
        unwanted["listed in --remove"] = read_people_list(options.remove, people, ledger, may_miss=True)
    if unwanted and np.any(list(unwanted.values()), axis=0).all():
        raise InputError("--keep and --remove leave nobody.")
    return unwanted


def chosen_people(genotypes: Genotypes, options: Tables, outcome: Outcome | None, ledger: Ledger) -> np.ndarray:
    """After `--keep` and `--remove`."""
    chosen = np.ones(genotypes.n_people, bool)
    for reason, failing in unwanted_people(genotypes.people, options, ledger).items():
        chosen = ledger.drop(chosen, failing, outcome, reason)
    return chosen
