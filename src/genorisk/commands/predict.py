"""`predict`: score people with a model."""

from pathlib import Path
from typing import Any

from genorisk.formats.genotypes.genotype_files import files_of
from genorisk.formats.model import model_file
from genorisk.inputs.many_scores import Shelf
from genorisk.inputs.paths import PathLike, Paths, as_out, as_paths
from genorisk.inputs.population import population_files
from genorisk.inputs.reference import panel_files
from genorisk.inputs.targets import Models, as_models, names_many
from genorisk.jobs.prediction_files import prediction_job
from genorisk.jobs.prediction_result import PredictResult
from genorisk.jobs.prediction_run import PredictionRun
from genorisk.ledger import Ledger
from genorisk.model import RiskModel
from genorisk.options.scoring import PredictOptions


def load_model(path: PathLike) -> RiskModel:
    """Open a `model.genorisk`, or the folder that holds it."""
    return model_file.load_model(Path(path).expanduser())


def predict(model: Models, *genotypes: Paths, out: PathLike | None = None, **options: Any) -> PredictResult:
    """Score people with a model or a published score, or with a list, a folder or a pattern of them.

    Nobody's result depends on anyone else, nor any score's on the other scores.
    Options are those of `genorisk predict --help`, with underscores. Without `out`, no table or report is written.
    """
    paths, out, chosen = as_paths(genotypes), as_out(out), PredictOptions.of(options)
    chosen.check_rates()
    given = [*as_models(model), *as_models(chosen.scores)]
    model_files = [item for item in given if isinstance(item, Path)]
    inputs = [*files_of(paths), *chosen.files(), *panel_files(chosen), *population_files(chosen), *model_files]
    with prediction_job(out, inputs, chosen) as files:
        ledger, shelf = Ledger(), Shelf(given, chosen)
        run = PredictionRun(paths, chosen, ledger, all_variants=not (names_many(model) or names_many(chosen.scores)))
        for models in shelf.batches(run.variants_at_once):
            for name, error in run.add(models):
                shelf.set_aside(name, error)
        shelf.require_any()
        result = PredictResult.of(run, shelf, out)
        files.write(result, run.population)
    return result
