"""The columns that a model needs of the people it is applied to."""

import numpy as np
import polars as pl

from genorisk.errors import examples, people_text
from genorisk.inputs.tables import TableFiles
from genorisk.ledger import Ledger
from genorisk.model import RiskModel, RiskRequest
from genorisk.model.covariate_checks import far_values
from genorisk.options.scoring import PredictOptions


def covariate_table(
    model: RiskModel,
    request: RiskRequest,
    people: pl.DataFrame,
    wanted: np.ndarray,
    options: PredictOptions,
    ledger: Ledger,
) -> pl.DataFrame:
    """The columns that the model needs, read as it coded them; all missing if there is no table."""
    further = model.calibration.further_columns(request) if model.calibration else []
    numeric = {column.name: column.levels is None for column in (*further, *model.covariates)}
    if not numeric:
        return pl.DataFrame()
    if not (options.pheno or options.covar):
        ledger.caution(
            f"The model also needs {', '.join(numeric)}. Without --covar there are scores but no probabilities."
        )
        return pl.DataFrame(schema={name: pl.Float64 if numeric[name] else pl.String for name in numeric}).clear(
            len(people)
        )
    tables = TableFiles(options, people, None, list(numeric), ledger)
    columns = {name: tables.column(name).within(wanted) for name in numeric}
    table = pl.DataFrame([column.numbers() if numeric[name] else column.labels() for name, column in columns.items()])
    far = far_values(model, table)
    for covariate in model.covariates:
        values = table[covariate.name].filter(wanted)
        unseen = values.filter(~covariate.known(values)).drop_nulls()
        if values.has_nulls():
            ledger.caution(f"{people_text(values.null_count(), 'have')} no {covariate.name}, and so no probability.")
        if len(unseen):
            ledger.caution(
                f"{people_text(len(unseen), 'have')} no probability because their {covariate.name} is "
                f"{examples(unseen.unique().sort(), 5)}. The model knows only {examples(covariate.levels or (), 10)}."
            )
    for name, beyond in far.items():
        if beyond.any():
            ledger.caution(
                f"{people_text(beyond.sum(), 'have')} no probability because their {name} is far outside what the "
                "model was trained on. Check its unit."
            )
            table = table.with_columns(table[name].set(pl.Series(beyond), None))
    return table
