"""The model file: a ZIP archive of one JSON document and tab-separated tables of variants."""

import json
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from genorisk.errors import InputError
from genorisk.formats.model import version1
from genorisk.formats.model.model_archive import LARGEST, WINDOW_CELLS, ModelArchive, oversized, typed
from genorisk.formats.outputs import starts_with
from genorisk.model import VARIANT_KEY, Axes, Binned, Calibration, Covariate, RiskModel, Score
from genorisk.model.consistency import faulty_part
from genorisk.options.in_memory import InMemory
from genorisk.outcomes import calibration_type

FILE_NAME = "model.genorisk"
FORMAT_VERSION = 2
_FORMAT = "genorisk model"
_REMEDY = f"Give the {FILE_NAME} that genorisk wrote."
SIGNS_OF_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),  # In the archive, or nesting too deep.
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError, pl.exceptions.PolarsError),
)


def save_model(model: RiskModel, path: Path) -> None:
    """The same model gives the same bytes."""
    score, calibration = model.score, model.calibration
    tables = {name: table.write_csv(separator="\t").encode() for name, table in _tables(score).items()}
    document = {
        "format": _FORMAT,
        "format_version": FORMAT_VERSION,
        "outcome": calibration and calibration.outcome,
        "intercept": model.intercept,
        "covariates": [asdict(covariate) for covariate in model.covariates],
        "covariate_weights": model.covariate_weights,
        "outside_scores": model.outside,
        "calibration": calibration and asdict(calibration),  # type: ignore[call-overload]
        "score": {
            "name": score.name,
            "trait": score.trait,
            "build": score.build,
            "distribution": score.distribution and asdict(score.distribution),
            "axes_limits": score.axes and score.axes.limits.tolist(),
            "by_ancestry": score.by_ancestry,
            "x_coding": "males carry 0 or 2 copies",
        },
        "checksums": {name: zlib.crc32(data) for name, data in tables.items()},
        "provenance": model.provenance,
    }
    members = {"model.json": json.dumps(document, indent=1, allow_nan=False).encode()} | tables
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)


def _tables(score: Score) -> dict[str, pl.DataFrame]:
    tables = {"variants.tsv": score.variants}
    if score.anchors is not None:
        tables["anchors.tsv"] = score.anchors
    if score.axes:
        tables["axes.tsv"] = axes_table(score.axes)
    if windows := score.windows:
        cells = dict(zip(WINDOW_CELLS, windows.expected.reshape(-1, 16).T, strict=True))
        filled = score.variants.select(VARIANT_KEY).head(len(windows.weight))
        tables["windows.tsv"] = filled.with_columns(weight=windows.weight, **cells)
        tables["neighbours.tsv"] = windows.neighbours
    if score.linkage:
        tables["linkage.tsv"] = pl.DataFrame(asdict(score.linkage))
    return tables


def axes_table(axes: Axes) -> pl.DataFrame:
    return axes.variants.with_columns(**{f"loading{i + 1}": column for i, column in enumerate(axes.loadings.T)})


def model_path(path: Path) -> Path:
    """The model file, from its own path or that of the folder that `train` wrote."""
    return path / FILE_NAME if path.is_dir() else path


def is_model(path: Path) -> bool:
    """Whether a path is meant as a model, rather than as a published score."""
    if isinstance(path, InMemory) or path.suffix.lower() in (".zip", ".xlsx", ".ods"):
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
    except SIGNS_OF_DAMAGE:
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
        if document["format"] != _FORMAT or version not in (1, FORMAT_VERSION):
            raise ValueError("format")
        archive.check_size()
        return version1.migrate(document, archive) if version == 1 else _assemble(document, archive)


def _assemble(document: dict[str, Any], archive: ModelArchive) -> RiskModel:
    present, about = document["checksums"], document["score"]
    archive.check_sums({"variants.tsv": None} | present)
    score = Score(
        name=typed(str, about["name"]),
        variants=archive.table("variants.tsv"),
        build=typed(str | None, about["build"]),
        trait=typed(str | None, about["trait"]),
        centred=True,
        anchors=archive.table("anchors.tsv") if "anchors.tsv" in present else None,
        distribution=typed(Binned | None, about["distribution"]),
        axes=archive.axes(about["axes_limits"]),
        by_ancestry=typed(tuple[float, ...], about["by_ancestry"]),
        windows=archive.windows() if "windows.tsv" in present else None,
        linkage=archive.linkage() if "linkage.tsv" in present else None,
    )
    calibration: Calibration | None = None
    if document["outcome"] is not None:
        calibration = typed(calibration_type(document["outcome"]), document["calibration"])
    return RiskModel(
        score=score,
        calibration=calibration,
        intercept=typed(float, document["intercept"]),
        covariates=typed(tuple[Covariate, ...], document["covariates"]),
        covariate_weights=typed(tuple[float, ...], document["covariate_weights"]),
        outside=typed(dict[str, float], document["outside_scores"]),
        provenance=dict(document["provenance"]),
    )
