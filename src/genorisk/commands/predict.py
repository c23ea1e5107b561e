"""`predict`: score people with a model."""

from pathlib import Path
from typing import Any

import numpy as np

from genorisk.formats.genotypes.genotype_files import files_of, open_genotypes
from genorisk.formats.model import model_file
from genorisk.inputs.paths import PathLike, Paths, as_out, as_paths
from genorisk.inputs.population import as_wanted, compare_with, open_population, population_files
from genorisk.inputs.rates import PopulationRates
from genorisk.inputs.reference import open_imputer, panel_files
from genorisk.inputs.risk import check_risk_is_possible
from genorisk.inputs.tables import chosen_people
from genorisk.inputs.targets import Models, absent_sites, as_models, load_models, open_target
from genorisk.jobs.prediction import Predictor
from genorisk.jobs.prediction_files import prediction_job
from genorisk.jobs.prediction_result import PredictResult
from genorisk.ledger import Ledger
from genorisk.model import RiskModel
from genorisk.options.scoring import PredictOptions
from genorisk.transfer.scoring import apply_score


def load_model(path: PathLike) -> RiskModel:
    """Open a `model.genorisk`, or the folder that holds it."""
    return model_file.load_model(Path(path).expanduser())


def predict(model: Models, *genotypes: Paths, out: PathLike | None = None, **options: Any) -> PredictResult:
    """Score people with a model or a published score, or a list of them. Nobody's result depends on anyone else.

    Options are those of `genorisk predict --help`, with underscores. Without `out`, no table or report is written.
    """
    paths, out, chosen = as_paths(genotypes), as_out(out), PredictOptions.of(options)
    chosen.check_rates()
    given = [*as_models(model), *as_models(chosen.scores)]
    model_files = [item for item in given if isinstance(item, Path)]
    inputs = [*files_of(paths), *chosen.files(), *panel_files(chosen), *population_files(chosen), *model_files]
    with prediction_job(out, inputs, chosen) as files:
        ledger = Ledger()
        models, absent = load_models(given, chosen, ledger), absent_sites(chosen)
        check_risk_is_possible(models.values(), chosen)
        scores = [item.score for item in models.values()]
        source = open_population(chosen, chosen.scratch, ledger)
        if chosen.reference:  # Any typed variant may guide the imputation, so all are read.
            target = open_genotypes(paths, ledger, chosen)
        else:
            target = open_target(paths, [*scores, *as_wanted(source, chosen.chain)], chosen, ledger)
        wanted = chosen_people(target, chosen, None, ledger)
        rates = PopulationRates.read(chosen, target.people, wanted, ledger)
        imputer = open_imputer(target, scores, np.flatnonzero(wanted), chosen, chosen.seed, ledger)
        population = compare_with(source, target, wanted, absent, chosen.chain, ledger, bool(chosen.save_population))
        predictor = Predictor(target.people, wanted, chosen, ledger, rates, imputer, population)
        predictions = [
            predictor.predict(name, item, apply_score(item.score, target, chosen.min_coverage, absent, imputer))
            for name, item in models.items()
        ]
        result = PredictResult.of(predictions, source.name if source else None, ledger, out)
        files.write(result, population)
    return result
