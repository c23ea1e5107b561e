"""The model file: a ZIP archive of one JSON document and tab-separated tables of variants."""

import json
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.formats.outputs import starts_with
from genorisk.model import Axes, Bend, Binned, Covariate, LogOddsByStatus, PublishedScore, RiskModel, RiskScale
from genorisk.options.held import Held

FILE_NAME = "model.genorisk"
FORMAT_VERSION = 1
_LARGEST = 2 << 30
_TEXT_COLUMNS = ("chrom", "id", "allele", "other")


def save_model(model: RiskModel, path: Path) -> None:
    """The same model gives the same bytes."""
    document = {
        "format": "genorisk model",
        "format_version": FORMAT_VERSION,
        "intercept": model.intercept,
        "covariates": [asdict(covariate) for covariate in model.covariates],
        "covariate_weights": model.covariate_weights,
        "case_fraction": model.case_fraction,
        "control_scores": asdict(model.control_scores),
        "risk_scale": asdict(model.risk_scale),
        "axes_limits": model.axes.limits.tolist() if model.axes else None,
        "score_by_ancestry": model.score_by_ancestry,
        "x_coding": "males carry 0 or 2 copies",
        "published_scores": [score.name for score in model.published],
        "provenance": model.provenance,
    }
    tables = {"variants.tsv": model.variants, "anchors.tsv": model.anchors}
    tables |= {f"published{i + 1}.tsv": score.variants.drop("usable") for i, score in enumerate(model.published)}
    if model.axes:
        loadings = {f"loading{i + 1}": column for i, column in enumerate(model.axes.loadings.T)}
        tables["axes.tsv"] = model.axes.variants.with_columns(**loadings)
    members = {"model.json": json.dumps(document, indent=1, allow_nan=False)}
    members |= {name: table.write_csv(separator="\t") for name, table in tables.items()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in members.items():
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED, compresslevel=1)


def model_path(path: Path) -> Path:
    """The model file, from its own path or that of the folder that `train` wrote."""
    return path / FILE_NAME if path.is_dir() else path


def is_model(path: Path) -> bool:
    """Whether a path is meant as a model, rather than as a published score."""
    if isinstance(path, Held) or path.suffix.lower() in (".zip", ".xlsx", ".ods"):
        return False
    return path.suffix == ".genorisk" or not path.is_file() or starts_with(path, "PK\x03\x04")


def load_model(path: Path) -> RiskModel:
    path = model_path(path)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _LARGEST:
                raise InputError(f"{path} unpacks to more than 2 GB, which no genorisk model does.")
            document = json.loads(archive.read("model.json"))
            if document["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {document['format_version']}, and this genorisk reads up to "
                    f"{FORMAT_VERSION}. Upgrade genorisk."
                )
            return _assemble(document, archive)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        LookupError,
        TypeError,
        ValueError,
        RecursionError,
        pl.exceptions.PolarsError,
    ):
        raise InputError(
            f"{path} is damaged, or is not a genorisk model. Give the {FILE_NAME} that train wrote."
        ) from None


def _table(archive: zipfile.ZipFile, name: str) -> pl.DataFrame:
    table = pl.read_csv(archive.read(name), separator="\t", infer_schema=False)
    table = table.with_columns(pl.col("pos").cast(pl.Int64), pl.exclude("pos", *_TEXT_COLUMNS).cast(pl.Float64))
    if any(column.has_nulls() for column in table) or not np.isfinite(table.drop(_TEXT_COLUMNS).to_numpy()).all():
        raise ValueError(name)
    return table


def _by_status(document: dict[str, Any]) -> LogOddsByStatus:
    return LogOddsByStatus(Binned(**document["cases"]), Binned(**document["controls"]))


def _assemble(document: dict[str, Any], archive: zipfile.ZipFile) -> RiskModel:
    axes, scale = None, document["risk_scale"]
    if document["axes_limits"] is not None:
        table = _table(archive, "axes.tsv")
        names = [name for name in table.columns if name.startswith("loading")]
        loadings = np.array([table[name].to_numpy() for name in names]).reshape(len(names), len(table)).T
        axes = Axes(table.drop(names), loadings, np.array(document["axes_limits"], float).reshape(2, len(names) + 1))
    model = RiskModel(
        variants=_table(archive, "variants.tsv"),
        intercept=float(document["intercept"]),
        covariates=tuple(
            Covariate(item["name"], None if item["levels"] is None else tuple(item["levels"]))
            for item in document["covariates"]
        ),
        covariate_weights=tuple(map(float, document["covariate_weights"])),
        case_fraction=float(document["case_fraction"]),
        control_scores=Binned(**document["control_scores"]),
        risk_scale=RiskScale(
            Bend(**scale["bend"]),
            _by_status(scale["overall"]),
            scale["column"],
            {name: _by_status(item) for name, item in scale["strata"].items()},
        ),
        anchors=_table(archive, "anchors.tsv"),
        axes=axes,
        score_by_ancestry=tuple(map(float, document["score_by_ancestry"])),
        provenance=dict(document["provenance"]),
        published=tuple(
            PublishedScore(name, _table(archive, f"published{i + 1}.tsv").with_columns(usable=True))
            for i, name in enumerate(document.get("published_scores", []))
        ),
    )
    if not np.isfinite([model.intercept, *model.terms.values(), *model.variants["weight"][:1]]).all():
        raise ValueError("weights")
    if not model.variants["frequency"].is_between(0, 1).all():
        raise ValueError("frequencies")
    return model
