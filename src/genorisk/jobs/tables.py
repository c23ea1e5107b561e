"""A result's tables, for those who work in pandas."""

from typing import TYPE_CHECKING, ClassVar

import polars as pl

from genorisk.errors import InputError
from genorisk.runtime.forks import fork_safe

if TYPE_CHECKING:
    import pandas as pd


class WithTables:
    """A result some of whose attributes are Polars tables."""

    # The first of these that a result has is its main table.
    _MAIN: ClassVar = ("scores", "table", "predictions", "people", "truth", "variants", "weights")

    @fork_safe
    def to_pandas(self, table: str | None = None) -> "pd.DataFrame":
        """The result's main table, or the one of this name, as a pandas data frame."""
        try:
            import pandas as pd
        except ImportError:
            raise ImportError("to_pandas() needs pandas. Install it with: pip install pandas") from None
        tables = self._tables()
        name = table or next((name for name in self._MAIN if name in tables), "")
        if name not in tables:
            raise InputError(f"This result has no table '{name}'. It has: {', '.join(tables)}.")
        # By way of NumPy, since Polars' own conversion needs PyArrow too.
        return pd.DataFrame({column.name: column.to_numpy() for column in tables[name]})

    def _tables(self) -> dict[str, pl.DataFrame]:
        tables = {name: value for name, value in vars(self).items() if isinstance(value, pl.DataFrame)}
        if model := getattr(self, "model", None):
            tables["weights"] = model.variants
        return tables
