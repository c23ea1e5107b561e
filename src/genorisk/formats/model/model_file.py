"""The model file: a ZIP archive of one JSON document and tab-separated tables of variants."""

import json
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.formats.model.model_archive import LARGEST, ModelArchive, oversized
from genorisk.formats.outputs import starts_with
from genorisk.model import (
    VARIANT_KEY,
    Axes,
    Bend,
    Binned,
    Covariate,
    LogOddsByStatus,
    RiskModel,
    RiskScale,
    Score,
    Windows,
)
from genorisk.model.consistency import faulty_part
from genorisk.options.held import Held

FILE_NAME = "model.genorisk"
FORMAT_VERSION = 1
_FORMAT = "genorisk model"
_REMEDY = f"Give the {FILE_NAME} that train wrote."
_WINDOW_CELLS = [f"copies_{before}{after}" for before in "012N" for after in "012N"]
_SIGNS_OF_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),  # In the archive, or nesting too deep.
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError, pl.exceptions.PolarsError),
)


def save_model(model: RiskModel, path: Path) -> None:
    """The same model gives the same bytes."""
    document = {
        "format": _FORMAT,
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
        "fill": "window" if model.windows else "mean",
        "published_scores": [score.name for score in model.published],
        "provenance": model.provenance,
    }
    tables = {"variants.tsv": model.variants, "anchors.tsv": model.anchors}
    tables |= {f"published{i + 1}.tsv": score.variants.drop("usable") for i, score in enumerate(model.published)}
    if model.axes:
        loadings = {f"loading{i + 1}": column for i, column in enumerate(model.axes.loadings.T)}
        tables["axes.tsv"] = model.axes.variants.with_columns(**loadings)
    if model.windows:
        cells = dict(zip(_WINDOW_CELLS, model.windows.expected.reshape(-1, 16).T, strict=True))
        tables["windows.tsv"] = model.variants.select(VARIANT_KEY).with_columns(**cells)
        tables["neighbours.tsv"] = model.windows.neighbours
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
        with path.open("rb") as file:
            model = _read(file, path)
            fault = faulty_part(model)
    except InputError:
        raise
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from None
    except _SIGNS_OF_DAMAGE:
        raise InputError(f"{path} is damaged, or is not a genorisk model. {_REMEDY}") from None
    if fault:
        raise InputError(f"{path} is damaged: it has impossible values in its {fault}. {_REMEDY}")
    return model


def _read(file: BinaryIO, path: Path) -> RiskModel:
    if path.stat().st_size > LARGEST:
        raise oversized(path, f"it is over {LARGEST >> 30} GB")
    with zipfile.ZipFile(file) as opened:
        archive = ModelArchive(opened, path)
        document = archive.document("model.json")
        version = document["format_version"]
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, and this genorisk reads up to {FORMAT_VERSION}. "
                "Upgrade genorisk."
            )
        if (document["format"], version) != (_FORMAT, FORMAT_VERSION):
            raise ValueError("format")
        archive.check_size()
        return _assemble(document, archive)


def _axes(limits: list[list[float]], archive: ModelArchive) -> Axes:
    table = archive.table("axes.tsv")
    names = [f"loading{i}" for i in range(1, len(limits[0]))]
    loadings = np.array([table[name].to_numpy() for name in names]).reshape(len(names), len(table)).T
    return Axes(table.drop(names), loadings, np.array(limits, float))


def _windows(archive: ModelArchive) -> Windows:
    expected = archive.table("windows.tsv").select(_WINDOW_CELLS).to_numpy()
    return Windows(archive.table("neighbours.tsv"), expected.reshape(-1, 4, 4))


def _by_status(document: dict[str, Any]) -> LogOddsByStatus:
    return LogOddsByStatus(Binned(**document["cases"]), Binned(**document["controls"]))


def _assemble(document: dict[str, Any], archive: ModelArchive) -> RiskModel:
    scale, limits = document["risk_scale"], document["axes_limits"]
    return RiskModel(
        variants=archive.table("variants.tsv"),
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
        anchors=archive.table("anchors.tsv"),
        axes=None if limits is None else _axes(limits, archive),
        score_by_ancestry=tuple(map(float, document["score_by_ancestry"])),
        provenance=dict(document["provenance"]),
        published=tuple(
            Score(name, archive.table(f"published{i + 1}.tsv").with_columns(usable=True))
            for i, name in enumerate(document["published_scores"])
        ),
        windows=None if document["fill"] == "mean" else _windows(archive),
    )
