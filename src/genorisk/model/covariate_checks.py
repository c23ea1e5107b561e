"""Whether new people's covariates are on the scale, and in the coding, that a model was trained on."""

import numpy as np
import polars as pl

from genorisk.errors import InputError, examples
from genorisk.model.covariates import Covariate, level_codes
from genorisk.model.risk_model import RiskModel

_REMEDY = "Give it in the units and coding of the training table."


def far_values(model: RiskModel, table: pl.DataFrame) -> dict[str, np.ndarray]:
    """For each numeric covariate, who lies too far outside its training range for the model to speak of them.

    Refuses a covariate that is in another unit or coding altogether. Nulls are passed over.
    """
    far = {}
    for covariate in model.covariates:
        values = table[covariate.name]
        if covariate.levels is not None:
            _check_coding(covariate, values.drop_nulls())
        elif usual := covariate.usual:
            if usual.is_other_scale(known := values.drop_nulls().to_numpy()):
                raise InputError(
                    f"{covariate.name} runs from {known.min():.4g} to {known.max():.4g} here, and ran from about "
                    f"{usual.low:.4g} to {usual.high:.4g} in training. {_REMEDY}"
                )
            far[covariate.name] = usual.far(values.to_numpy())
    return far | _far_together(model, table)


def _check_coding(covariate: Covariate, values: pl.Series) -> None:
    """Sex as 0/1 for 1/2 has a level that the model knows, with the opposite meaning."""
    levels = covariate.levels or ()
    codes = level_codes(values, levels)
    unseen, unused = values.filter(codes < 0).unique(), len(levels) - len(np.unique(codes[codes >= 0]))
    if not (len(unseen) and unused) or len(values) < 2:
        return
    are_numbers = not pl.Series([*levels, *unseen]).cast(pl.Float64, strict=False).has_nulls()
    shifted = are_numbers and len(unseen) == unused
    if shifted or (len(levels) == 2 and (codes < 0).all() and len(unseen) > 1):
        raise InputError(
            f"{covariate.name} holds {examples(values.unique().sort(), 6)} here, and held {examples(levels, 6)} in "
            f"training. {_REMEDY}"
        )


def _far_together(model: RiskModel, table: pl.DataFrame) -> dict[str, np.ndarray]:
    """A model of format 1 knows no ranges, only how far the training people's linear predictors went."""
    names = [covariate.name for covariate in model.covariates if covariate.levels is None and not covariate.usual]
    if not (names and "linear_range" in model.provenance):
        return {}
    low, high = model.provenance["linear_range"]
    linear, margin = model.applied_to(np.zeros(len(table)), table).linear, 1 + (high - low) / 2
    far, known = (linear < low - margin) | (linear > high + margin), linear[~np.isnan(linear)]
    if len(known) > 1 and far.sum() > len(known) / 2:
        raise InputError(
            f"With these values of {', '.join(names)} the log-odds run from {known.min():.3g} to {known.max():.3g}, "
            f"and in training they ran from about {low:.3g} to {high:.3g}. {_REMEDY}"
        )
    return dict.fromkeys(names, far)
