"""A released model file keeps its meaning, and a bad one is refused before it costs time or memory."""

import json
import struct
import tracemalloc
import zipfile

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import genorisk
from genorisk import InputError
from genorisk.formats.model.model_file import save_model

from support import FROZEN, read_tsv

FOLDER = FROZEN / "model"
MODEL = FOLDER / "version1.genorisk"


def members(path=MODEL):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewritten(path, changes, compression=zipfile.ZIP_DEFLATED):
    """The frozen model with some members replaced, or left out where None."""
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in (members() | changes).items():
            if data is not None:
                archive.writestr(name, data)
    return path


def predicted(model):
    options = {"covar": FOLDER / "people.tsv", "prevalence": "1=0.08,2=0.05", "trust_age_sex": True}
    return genorisk.predict(model, FOLDER / "people", **options).scores


def test_the_released_model_opens_whole_and_gives_its_frozen_results(tmp_path):
    model = genorisk.load_model(MODEL)
    assert list(model.terms) == ["age", "sex=2", "published"]
    score = model.score
    assert (score.axes.n_components, len(model.outside), len(model.calibration.risk_scale.strata)) == (1, 1, 2)
    assert len(score.windows.neighbours) == 2 * len(score.windows.weight) > 0
    frozen, found = read_tsv(FOLDER / "version1.tsv"), predicted(MODEL)
    assert frozen["risk"].count() > 8
    same = ["IID", "study_probability", "risk", "ancestry_outlier"]
    assert_frame_equal(found[same], frozen[same], check_dtypes=False, rel_tol=1e-6)
    save_model(model, tmp_path / "again")
    assert predicted(tmp_path / "again").equals(found)


def test_the_frozen_model_of_format_2_gives_its_frozen_results():
    frozen, found = read_tsv(FOLDER / "version2.tsv"), predicted(FOLDER / "version2.genorisk")
    assert frozen["percentile"].count() > 8
    assert_frame_equal(found[frozen.columns], frozen, check_dtypes=False, rel_tol=1e-6)


def test_a_table_that_was_cut_and_zipped_again_is_refused(trained, tmp_path):
    whole = members(trained.out / "model.genorisk")
    for name in set(whole) - {"model.json"}:
        with zipfile.ZipFile(tmp_path / "cut.genorisk", "w") as archive:
            for member, data in whole.items():
                archive.writestr(member, b"".join(data.splitlines(keepends=True)[:-1]) if member == name else data)
        with pytest.raises(InputError, match="damaged"):
            genorisk.load_model(tmp_path / "cut.genorisk")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("format", "something else"),
        ("format_version", 0),
        ("format_version", "1"),
        ("intercept", float("nan")),
        ("intercept", 10**400),
        ("intercept", 1e300),
        ("covariate_weights", [0.1]),
        ("covariates", [{"name": 3, "levels": ["a", "b", "c", "d"]}]),
        ("case_fraction", 1.5),
        ("control_scores", {"means": [], "counts": []}),
        ("control_scores", {"means": [0, 1], "counts": [5]}),
        ("control_scores", {"means": ["0"], "counts": [5]}),
        ("risk_scale", None),
        ("axes_limits", [[0.0], [1.0]]),
        ("axes_limits", [[0.0] * 9] * 2),
        ("score_by_ancestry", []),
        ("published_scores", ["another"]),
        ("provenance", 3),
    ],
    ids=lambda value: str(value)[:20],
)
def test_impossible_values_are_refused(tmp_path, key, value):
    document = json.loads(members()["model.json"]) | {key: value}
    with pytest.raises(InputError, match="damaged"):
        genorisk.load_model(rewritten(tmp_path / "m", {"model.json": json.dumps(document)}))


@pytest.mark.parametrize("name", ["variants.tsv", "axes.tsv", "published1.tsv", "windows.tsv"])
@pytest.mark.parametrize("cell", [b"NaN", b"inf", b"", b"word", b"1e200", b"1\t1"])
def test_a_bad_number_in_any_table_is_refused(tmp_path, name, cell):
    start = members()[name].rpartition(b"\t")[0]
    with pytest.raises(InputError, match="damaged"):
        genorisk.load_model(rewritten(tmp_path / "m", {name: start + b"\t" + cell + b"\n"}))


def test_missing_parts_are_refused(tmp_path):
    short = {"neighbours.tsv": b"".join(members()["neighbours.tsv"].splitlines(keepends=True)[:-1])}
    for change in (short, *({name: content} for name in members() for content in (None, b""))):
        with pytest.raises(InputError, match="damaged"):
            genorisk.load_model(rewritten(tmp_path / "m", change))


def test_a_changed_byte_is_refused_or_changes_nothing(tmp_path):
    data, path, random = MODEL.read_bytes(), tmp_path / "m", np.random.default_rng(0)
    save_model(genorisk.load_model(MODEL), tmp_path / "migrated")
    for place in (*range(40), *random.integers(len(data), size=40), *range(len(data) - 150, len(data))):
        path.write_bytes(data[:place] + bytes([data[place] ^ 0x81]) + data[place + 1 :])
        try:
            save_model(genorisk.load_model(path), tmp_path / "again")
        except InputError:
            continue
        assert members(tmp_path / "again") == members(tmp_path / "migrated")


def declaring(path, size):
    """With another unpacked size stated for variants.tsv."""
    data = bytearray(path.read_bytes())
    with zipfile.ZipFile(path) as archive:
        struct.pack_into("<I", data, data.index(b"variants.tsv", archive.start_dir) - 22, size)
    path.write_bytes(data)
    return path


def test_oversized_and_newer_files_are_refused_unread(tmp_path):
    header = members()["variants.tsv"].partition(b"\n")[0] + b"\n"
    bomb = {"variants.tsv": header + b"1\t1\ta\tA\tG\t1\t1\n" * 2_000_000}
    cases = [
        (rewritten(tmp_path / "bomb", bomb), "too large.*100 times"),
        (declaring(rewritten(tmp_path / "understated", bomb), 1000), "damaged"),
        (declaring(rewritten(tmp_path / "huge", {}), 3 << 30), "too large.*2 GB"),
        (rewritten(tmp_path / "bzip2", {}, zipfile.ZIP_BZIP2), "damaged"),
        (rewritten(tmp_path / "json", {"model.json": b" " * (17 << 20)}), "too large.*16 MB"),
        (rewritten(tmp_path / "deep", {"model.json": b"[" * 500_000}), "damaged"),
        (rewritten(tmp_path / "blank", {"variants.tsv": header + b"\n" * 900_000}), "damaged"),
        (rewritten(tmp_path / "wide", {"variants.tsv": header[:-1] + b"\tx" * 400_000 + b"\n"}), "damaged"),
        (rewritten(tmp_path / "newer", bomb | {"model.json": '{"format_version": 3}'}), "version 3.*Upgrade"),
    ]
    tracemalloc.start()
    try:
        for path, message in cases:
            with pytest.raises(InputError, match=message):
                genorisk.load_model(path)
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()
