"""From `--incidence`, `--mortality` and `--age` to each person's risk within a horizon, and their curve over age."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from genorisk.errors import InputError, people_text
from genorisk.formats.tables.rates import SEX_NAMES, read_rates, sex_labels
from genorisk.inputs.tables import TableFiles
from genorisk.ledger import Ledger
from genorisk.model import Modelled, RiskModel
from genorisk.model.calibration import mean_of
from genorisk.options.scoring import PredictOptions
from genorisk.outcomes.binary.calibration import BinaryCalibration
from genorisk.outcomes.binary.relative_risks import score_relative_risks
from genorisk.outcomes.hazards import Hazard
from genorisk.outcomes.risk_by_age import EVERYONE, FEMALE, MALE, RelativeRisks, RiskByAge
from genorisk.outcomes.survival.calibration import LONGEST_LIFE, USUAL_HORIZON

_CURVE_STEP = 5
# Without a prevalence, cases count in the population as they would at this age, typical of a study's people.
_STUDY_AGE = 60


@dataclass(frozen=True)
class Group:
    """The people to whom one set of rates applies, as places in the genotype file."""

    members: np.ndarray
    incidence: Hazard
    mortality: Hazard | None

    @property
    def ages(self) -> tuple[float, float]:
        """From when to when both tables have rates."""
        tables = [self.incidence, self.mortality or self.incidence]
        return max(table.start for table in tables), min(table.end for table in tables)


@dataclass(frozen=True)
class PopulationRates:
    """`people` and `age` have a row for everyone in the genotype file."""

    people: pl.DataFrame
    age: np.ndarray
    groups: list[Group]
    options: PredictOptions
    ledger: Ledger

    @classmethod
    def read(cls, options: PredictOptions, people: pl.DataFrame, wanted: np.ndarray, ledger: Ledger) -> Self | None:
        """None without `--incidence`."""
        if options.incidence is None:
            return None
        incidence = read_rates(options.incidence, "incidence", ledger)
        mortality = read_rates(options.mortality, "mortality", ledger) if options.mortality else {}
        if not mortality:
            ledger.caution("Without --mortality, risk is that of someone who cannot die first: too high in the old.")
        age_name = options.age or "age"
        tables = TableFiles(options, people, None, [age_name, *SEX_NAMES], ledger)
        age = _ages(tables, age_name, wanted, ledger)
        sexes = {EVERYONE: wanted}
        if {*incidence, *mortality} != {EVERYONE}:
            sexes = _sexes(tables, people, wanted, ledger)
        groups = []
        for sex, members in sexes.items():
            own_incidence, own_mortality = (rates.get(sex, rates.get(EVERYONE)) for rates in (incidence, mortality))
            if own_incidence and (own_mortality or not mortality):
                groups.append(Group(np.flatnonzero(members & ~np.isnan(age)), own_incidence, own_mortality))
            elif members.any():
                ledger.caution(f"{people_text(members.sum(), 'have')} no risk: the tables have no rates for {sex}s.")
        if not any(len(group.members) for group in groups):
            raise InputError(
                "Nobody has an age, and a sex for which the tables have rates. Check --age and the tables."
            )
        return cls(people.select(FID="fid", IID="iid"), age, groups, options, ledger)

    def apply(self, model: RiskModel, people: Modelled) -> tuple[dict[str, np.ndarray], pl.DataFrame]:
        """The columns `risk` and `horizon`, and a table of everyone's risk by each fifth birthday to come."""
        horizon = self.options.horizon or USUAL_HORIZON
        risk, covered, curves = np.full(len(self.age), np.nan), 0, []
        for group in self.groups:
            draws, population = self._relative_risks(model, people, group.incidence)
            by_age = RiskByAge.of(group.incidence, group.mortality, population)
            draws, age = draws[:, group.members], self.age[group.members]
            risk[group.members] = mean_of([by_age.risk(draw, age, age + horizon) for draw in draws])
            covered += int(np.isfinite(by_age.population_risk(age, age + horizon)).sum())
            curves.append(_curves(by_age, draws, age, group))
        spans = " and ".join(dict.fromkeys(f"{group.ages[0]:g} to {group.ages[1]:g}" for group in self.groups))
        if not covered:
            raise InputError(
                f"The rates cover ages {spans}, which is nobody's next {horizon:g} years. Check --age and --horizon."
            )
        if beyond := sum(len(group.members) for group in self.groups) - covered:
            self.ledger.caution(
                f"{people_text(beyond, 'have')} no risk: the rates cover ages {spans}, and not their next "
                f"{horizon:g} years."
            )
        curve = pl.concat(curves).sort("person", "age")
        columns = {"risk": risk, "horizon": np.full(len(risk), horizon)}
        return columns, self.people[curve["person"]].hstack(curve.drop("person"))

    def _relative_risks(
        self, model: RiskModel, people: Modelled, incidence: Hazard
    ) -> tuple[np.ndarray, RelativeRisks]:
        """(draws, people) log relative risks, and their distribution in the population."""
        calibration, per_sd = model.calibration, self.options.effect_per_sd
        if not isinstance(calibration, BinaryCalibration):
            assert calibration is None and per_sd is not None, "See `check_risk_is_possible`."
            return score_relative_risks(model.score, people.draws, per_sd)
        ill_by_then = -np.expm1(-incidence.cumulative(np.array(_STUDY_AGE)))
        relative_risks = calibration.relative_risks(people, self.options.age, float(ill_by_then))
        if calibration.recruited and calibration.recruited.left_out:
            left_out = ", ".join(calibration.recruited.left_out)
            self.ledger.note(f"risk follows the population's rates, and leaves out the study's effects of {left_out}.")
        return relative_risks


def _curves(by_age: RiskByAge, draws: np.ndarray, age: np.ndarray, group: Group) -> pl.DataFrame:
    """Each person's chance of falling ill between now and later ages, beside that of an average person."""
    last = group.ages[1]
    parts = []
    for later in np.r_[np.arange(_CURVE_STEP, last, _CURVE_STEP), last]:
        younger = age < later
        columns = {
            "person": group.members[younger],
            "age": np.full(younger.sum(), float(later)),
            "risk": mean_of([by_age.risk(draw[younger], age[younger], later) for draw in draws]),
            "population_risk": by_age.population_risk(age[younger], later),
        }
        parts.append(pl.DataFrame(columns).drop_nans())
    return pl.concat(parts)


def _ages(tables: TableFiles, name: str, wanted: np.ndarray, ledger: Ledger) -> np.ndarray:
    column = tables.column(name).within(wanted)
    age = column.numbers().to_numpy()
    if (impossible := (age < 0) | (age > LONGEST_LIFE)).any():
        raise InputError(
            f"Column {name} of {column.file} holds {age[impossible][0]:g}, which is no age in years. "
            "Correct it, or name another column with --age."
        )
    if count := (np.isnan(age) & wanted).sum():
        ledger.caution(f"{people_text(count, 'have')} no {name}, and so no risk.")
    return age


def _sexes(tables: TableFiles, people: pl.DataFrame, wanted: np.ndarray, ledger: Ledger) -> dict[str, np.ndarray]:
    """From a column of the tables that leaves no doubt who is male, or else from the genotype file."""
    stated = people["sex"].replace_strict({1: MALE, 2: FEMALE}, default=None, return_dtype=pl.String)
    labels, is_coded = stated, False
    for name in filter(tables.has, SEX_NAMES):
        with suppress(InputError):  # The model may need its covariate as 0 and 1.
            labels = sex_labels(tables.column(name).within(wanted))
            is_coded = tables.column(name).is_numeric()
            break
    if is_coded and (labels != stated).sum() > (labels == stated).sum():
        raise InputError("Most people's sex in the table is not that in the genotype file. Write 1 or male for men.")
    sexes = {sex: wanted & labels.eq_missing(sex).to_numpy() for sex in (MALE, FEMALE)}
    unknown = (wanted & ~sexes[MALE] & ~sexes[FEMALE]).sum()
    if unknown == wanted.sum():
        raise InputError(
            "The rates are by sex. Give --covar a column named sex or gender that holds male and female, or 1 and 2."
        )
    if unknown:
        ledger.caution(f"{people_text(unknown, 'have')} no known sex, and so no risk.")
    return sexes
