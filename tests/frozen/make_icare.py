"""Freeze iCARE's risks for a made-up disease. Run it where `pyicare` is installed.

    python tests/frozen/make_icare.py

iCARE takes everyone who starts a step to be at risk throughout it. So it is run twice: in steps of a year, as users
run it, and in steps of a week, where that approximation vanishes.
"""

import json
import tempfile
from pathlib import Path

import icare
import numpy as np
import pandas as pd

AGES = np.arange(90)
INCIDENCE = np.round(0.008 / (1 + np.exp((52 - AGES) / 7)), 7)
MORTALITY = np.round(5e-5 * np.exp(0.085 * AGES), 7)
LOG_RELATIVE_RISKS = np.round(np.random.default_rng(1).gamma(4, 0.35, 200) - 1.4, 3)
PEOPLE = [(-1.2, 30, 10), (0.0, 50, 30), (0.7, 45, 5), (2.0, 40, 40), (1.5, 75, 10)]  # With their age and horizon.


def risks(folder, steps_a_year):
    def table(name, **columns):
        pd.DataFrame(columns).to_csv(folder / name, index=False)
        return folder / name

    def rates(name, yearly):
        return table(name, age=np.arange(len(AGES) * steps_a_year), rate=np.repeat(yearly, steps_a_year) / steps_a_year)

    (folder / "formula").write_text("x")
    (folder / "weights").write_text('{"x": 1.0}')
    own, ages, horizons = zip(*PEOPLE, strict=True)
    result = icare.compute_absolute_risk(
        apply_age_start=[age * steps_a_year for age in ages],
        apply_age_interval_length=[years * steps_a_year for years in horizons],
        model_disease_incidence_rates_path=rates("incidence", INCIDENCE),
        model_competing_incidence_rates_path=rates("mortality", MORTALITY),
        model_covariate_formula_path=folder / "formula",
        model_log_relative_risk_path=folder / "weights",
        model_reference_dataset_path=table("reference", x=LOG_RELATIVE_RISKS),
        apply_covariate_profile_path=table("people", id=range(len(own)), x=own),
    )
    return [person["risk_estimates"] for person in json.loads(result["profile"])]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        frozen = {
            "incidence": INCIDENCE.tolist(),
            "mortality": MORTALITY.tolist(),
            "population": LOG_RELATIVE_RISKS.tolist(),
            "people": PEOPLE,
            "yearly": risks(Path(scratch), 1),
            "weekly": risks(Path(scratch), 52),
        }
    Path(__file__).with_name("icare.json").write_text(json.dumps(frozen) + "\n")
