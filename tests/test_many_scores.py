"""Folders of scores: each as it is alone, with those that cannot be used listed."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import genorisk
from genorisk import InputError
from genorisk.formats.genotypes.plink import read_bim
from genorisk.genotypes import columns
from genorisk.jobs.prediction_run import PredictionRun

_SIZES = {"PGS000001": 40, "PGS000002": 600, "PGS000003": 5, "PGS000004": 300}


def _write_score(folder: Path, name: str, table: pl.DataFrame) -> None:
    names = {"chrom": "chr_name", "pos": "chr_position", "allele": "effect_allele", "other": "other_allele"}
    text = table.drop("id").rename(names).write_csv(separator="\t")
    (folder / f"{name}.txt").write_text(f"#pgs_id={name}\n#trait_reported=Trait <{name[-1]}>\n{text}")


@pytest.fixture(scope="module")
def place(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A cohort, and a folder with four usable scores, one from another build, and a file that is no score."""
    place = tmp_path_factory.mktemp("many")
    genorisk.simulate(out=place / "cohort", cases=60, controls=90, variants=600, causal=10, missing=0.03, threads=1)
    (folder := place / "catalog").mkdir()
    variants, random = read_bim(place / "cohort.bim"), np.random.default_rng(1)
    for name, size in _SIZES.items():
        table = variants.sample(size, seed=size).with_columns(effect_weight=random.normal(size=size))
        _write_score(folder, name, table.with_columns(allele="other", other="allele") if size == 300 else table)
    _write_score(folder, "PGS000005", variants.with_columns(pl.col("pos") + 7, effect_weight=0.1))
    (folder / "notes.txt").write_text("Downloaded on Monday\nby me\n")
    (folder / "PGS000001.txt.md5").write_text("0123")
    return place


def test_each_score_of_a_folder_is_as_alone_in_any_batches(place: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    together = genorisk.predict(place / "catalog", place / "cohort", threads=2)
    monkeypatch.setattr(PredictionRun, "variants_at_once", 100)
    in_batches = genorisk.predict(place / "catalog" / "PGS*.txt", place / "cohort", threads=1)
    assert together.scores.equals(in_batches.scores) and together.variants.equals(in_batches.variants)
    for name in _SIZES:
        alone = genorisk.predict(place / "catalog" / f"{name}.txt", place / "cohort").scores
        rows = together.scores.filter(model=name)
        assert rows.drop("trait", "model").equals(alone) and rows["trait"][0] == f"Trait <{name[-1]}>"


@pytest.mark.parametrize("suffix", [".tsv", ".parquet"])
def test_a_wide_table_and_the_causes_are_written(place: Path, tmp_path: Path, suffix: str) -> None:
    out = tmp_path / f"scores{suffix}"
    for force in (False, True):
        result = genorisk.predict(place / "catalog", place / "cohort", out=out, wide=True, force=force)
    wide = pl.read_parquet(out) if suffix == ".parquet" else pl.read_csv(out, separator="\t")
    assert wide.columns[:6] == ["FID", "IID", *(f"{name}_Trait_{name[-1]}" for name in _SIZES)]
    assert np.allclose(wide["PGS000002_Trait_2"], result.scores.filter(model="PGS000002")["score"], rtol=1e-9)
    models = pl.read_csv(tmp_path / "scores.models.tsv", separator="\t", null_values="NA", quote_char=None)
    assert models.filter(scored=1)["matched"].to_list() == list(_SIZES.values())
    causes = dict(models.filter(scored=0).select("model", "cause").iter_rows())
    assert set(causes) == {"notes.txt", "PGS000005"} and "another genome build" in causes["PGS000005"]
    assert "PGS000005 was left out" in result.summary() and str(place) not in result.html()


def test_a_run_stops_if_no_score_is_left_or_a_name_is_mistyped(place: Path) -> None:
    folder = place / "catalog"
    for given, message in (
        (folder / "PGS000005.txt", "another genome build"),
        ([folder / "PGS000005.txt", folder / "notes.txt"], "None of the 2 scores"),
        ([folder / "PGS000001.txt", folder / "PGS00002.txt"], "PGS00002.txt"),
        (folder / "*.gz", "No model or score file matches"),
    ):
        with pytest.raises(InputError, match=message):
            genorisk.predict(given, place / "cohort")


def test_a_cluster_gives_the_same_scores(place: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(columns, "_FEWEST_PEOPLE_TO_SEND", 0)
    with distributed.Client(processes=False, n_workers=1, threads_per_worker=2, dashboard_address=None) as client:
        spread = genorisk.predict(place / "catalog", place / "cohort", cluster=client)
        assert client.cluster.scheduler.n_tasks > 0
    assert spread.scores.equals(genorisk.predict(place / "catalog", place / "cohort").scores)
