"""A prepared population: a ZIP archive of its axes, its groups and some scores' norms. It holds nobody's genotypes."""

import json
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.formats.model.model_archive import LARGEST, ModelArchive, typed
from genorisk.formats.model.model_file import SIGNS_OF_DAMAGE, axes_table
from genorisk.model import Binned
from genorisk.studies.population.groups import Group
from genorisk.studies.population.norms import Norm, Spread
from genorisk.studies.population.placing import AncestryMap
from genorisk.studies.population.population import Prepared
from genorisk.studies.population.summaries import Summary

_FORMAT, _VERSION = "genorisk population", 1
_DOCUMENT = "population.json"


def save_population(population: Prepared, path: Path) -> None:
    ancestry = population.map
    document = {
        "format": _FORMAT,
        "format_version": _VERSION,
        "name": population.name,
        "n_people": ancestry.n_people,
        "axes_limits": ancestry.axes.limits.tolist(),
        "stretch": ancestry.stretch,
        "groups": [asdict(group) for group in ancestry.groups],
        "scores": list(population.norms),
    }
    members = {_DOCUMENT: _json(document), "axes.tsv": _tsv(axes_table(ancestry.axes))}
    for key, norm in population.norms.items():
        about = {
            "variance": norm.variance,
            "spread": asdict(norm.spread),
            "shape": norm.shape and asdict(norm.shape),
            "summaries": [asdict(summary) for summary in norm.summaries],
        }
        assert norm.linkage
        members[f"{key}/norm.json"] = _json(about)
        members[f"{key}/variants.f8"] = np.c_[norm.rows, norm.frequency, norm.expected].astype("<f8").tobytes()
        members[f"{key}/linkage.tsv"] = _tsv(pl.DataFrame(asdict(norm.linkage)))
    if sum(map(len, members.values())) > 0.99 * LARGEST:
        raise InputError(f"A prepared population holds up to {LARGEST >> 30} GB. Save it for fewer scores at a time.")
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data)


def _json(document: dict[str, Any]) -> bytes:
    return json.dumps(document, allow_nan=False).encode()


def _tsv(table: pl.DataFrame) -> bytes:
    return table.write_csv(separator="\t").encode()


def is_population(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return _DOCUMENT in archive.namelist()


def load_population(path: Path) -> Prepared:
    try:
        with zipfile.ZipFile(path) as opened:
            return _read(ModelArchive(opened, path), path)
    except InputError:
        raise
    except SIGNS_OF_DAMAGE:
        raise InputError(
            f"{path} is damaged, or is not a prepared population. Give --population genotypes, or the file that "
            "--save-population wrote."
        ) from None


def _read(archive: ModelArchive, path: Path) -> Prepared:
    archive.check_size()
    document = archive.document(_DOCUMENT)
    if document["format_version"] > _VERSION:
        raise InputError(f"{path} was prepared by a later genorisk. Upgrade genorisk.")
    axes, groups = archive.axes(document["axes_limits"]), typed(list[Group], document["groups"])
    if axes is None or not axes.variants["frequency"].is_between(0, 1, closed="none").all():
        raise ValueError("axes")
    width = axes.n_components
    stretch = typed(list[float], document["stretch"])
    sizes = {(len(group.centre), len(group.distance) - 1, np.size(group.covariance)) for group in groups}
    if sizes != {(width, width, width**2)} or len(stretch) != width or min(stretch, default=1) <= 0:
        raise ValueError("groups")
    norms = {key: _norm(archive, key, width) for key in typed(list[str], document["scores"])}
    ancestry = AncestryMap(axes, stretch, groups, typed(int, document["n_people"]))
    return Prepared(typed(str, document["name"]), ancestry, norms)


def _norm(archive: ModelArchive, key: str, n_axes: int) -> Norm:
    about, table = archive.document(f"{key}/norm.json"), archive.numbers(f"{key}/variants.f8").reshape(-1, 3 + n_axes)
    norm = Norm(
        rows=table[:, 0].astype(int),
        frequency=table[:, 1].copy(),
        expected=table[:, 2:].copy(),
        variance=typed(float, about["variance"]),
        spread=typed(Spread, about["spread"]),
        linkage=archive.linkage(f"{key}/linkage.tsv"),
        shape=typed(Binned | None, about["shape"]),
        summaries=typed(tuple[Summary, ...], about["summaries"]),
    )
    if not norm.is_sound():
        raise ValueError(key)
    return norm
