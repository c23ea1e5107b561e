"""Tables as people save and type them: the clean file's result, or a message that names the cause."""

import gzip
import io
import tracemalloc
import unicodedata
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

import genorisk
from genorisk import InputError
from genorisk.formats.tables.reader import read_table
from genorisk.inputs.cohort import load_cohort
from genorisk.options.training import TrainOptions

from support import PLAIN, Plink, independent_calls, read_tsv, vcf_records, write_bgen, write_vcf

IDS = ["007", "7", "1e5", "NA", "Zoë", *(f"id{i}" for i in range(25))]
STATUS = [i % 2 for i in range(30)]
AGES = [40.5 + i for i in range(30)]
SITES = ["Köln", "New York", "Oslo"] * 10
HEADER = ["FID", "IID", "disease", "age", "site"]


def rows(status=("0", "1")):
    return [
        ["fam", person, status[s], str(age), site]
        for person, s, age, site in zip(IDS, STATUS, AGES, SITES, strict=True)
    ]


def text(table, delimiter="\t", end="\n"):
    return "".join(delimiter.join(row) + end for row in table)


@pytest.fixture
def data():
    data = Plink.of(independent_calls(np.random.default_rng(0), 5, 30), STATUS)
    data.fam[:, 0], data.fam[:, 1] = "fam", IDS
    return data


@pytest.fixture
def load(tmp_path, data):
    def call(content, name="table.txt", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        given = {"pheno": tmp_path / name, "trait": "disease", "covariates": "age,site"} | options
        return load_cohort([data.write(tmp_path / "data")], TrainOptions.of(given))

    return call


CLEAN = [HEADER, *rows()]
FORMS = {
    "tsv": text(CLEAN),
    "csv with CRLF": text(CLEAN, ",", "\r\n"),
    "old Mac line ends": text(CLEAN, ",", "\r"),
    "quoted": text([[f'"{cell}"' for cell in row] for row in CLEAN], ","),
    "aligned": text([[(f'"{cell}"' if " " in cell else cell).rjust(12) for cell in row] for row in CLEAN], ""),
    "decimal commas": text(CLEAN, ";").replace(".5", ",5"),
    "decomposed accents": unicodedata.normalize("NFD", text(CLEAN)),
    "BOM": text(CLEAN).encode("utf-8-sig"),
    "UTF-16": text(CLEAN).encode("utf-16"),
    "cp1252": text(CLEAN, ",").encode("cp1252"),
    "gzip": gzip.compress(text(CLEAN).encode()),
    "title and blank rows": "Age and disease, by site\n\n" + text(CLEAN, ",", "\n,,,,\n"),
    "PLINK 2 header": "#" + text([row[1:] for row in CLEAN]),
    "reordered, with strangers": text([HEADER, ["fam", "other", "1", "1", "x"], *rows()[::-1]]),
    "another ID name": text(
        [["no", "Patient code", *HEADER[2:]], *([str(i + 100), *row[1:]] for i, row in enumerate(rows()))]
    ),
    "FID of 0": text([HEADER, *(["0", *row[1:]] for row in rows())]),
    "R row names": text([HEADER, *([str(i), *row] for i, row in enumerate(rows()))]),
    "a row repeated": text([*CLEAN, CLEAN[3]]),
    "other case": text([[name.upper() for name in HEADER], *rows()]),
    **{
        "/".join(coding): text([HEADER, *rows(coding)])
        for coding in (("1", "2"), ("1.0", "2.0"), ("Control", "CASE"), ("No", "Yes"), ("FALSE", "TRUE"))
    },
}


def assert_clean(cohort):
    assert cohort.included.all()
    assert cohort.outcome.status.tolist() == STATUS
    assert cohort.table.to_dict(as_series=False) == {"age": AGES, "site": SITES}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_like_the_clean_file(load, form):
    assert_clean(load(FORMS[form]))


def test_workbook(load, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet()
    for row in [
        ["Cohort"],
        HEADER,
        *([f, int(i) if i == "7" else i, int(s), float(a), site] for f, i, s, a, site in rows()),
    ]:
        sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    assert_clean(load((tmp_path / "book.xlsx").read_bytes(), "table.xlsx"))


@pytest.mark.parametrize("trait", [None, "disease", "3", "PHENO1"])
@pytest.mark.parametrize("delimiter", [" ", "\t", ","])
def test_no_header(load, trait, delimiter):
    assert (
        load(text([row[:3] for row in rows()], delimiter), trait=trait, covariates="").outcome.status.tolist() == STATUS
    )


def test_bgen_sample_file(load):
    table = [["ID_1", "ID_2", "missing", "disease"], ["0", "0", "0", "B"], *([*row[:2], "0", row[2]] for row in rows())]
    cohort = load(text(table, " "), "people.sample", covariates="")
    assert cohort.outcome.status.tolist() == STATUS
    assert not any("match nobody" in note for note in cohort.ledger.notes)


def test_people_told_apart_only_by_fid(load, data):
    data.fam[:, 0], data.fam[:, 1] = [f'"{person}"' for person in IDS], "1"
    assert_clean(load(text([["FamID", *HEADER[2:]], *(row[1:] for row in rows())])))
    assert_clean(load(text([HEADER, *([row[1], "1", *row[2:]] for row in rows())])))


def test_the_same_iid_in_another_family_is_someone_else(load):
    table = rows()
    table[0][0] = "elsewhere"
    assert load(text([HEADER, *table])).included.tolist() == [False] + [True] * 29


@pytest.mark.parametrize("missing", ["NA", "-9", ".", "", "n/a", "-9.0"])
def test_missing_values_are_counted(load, missing):
    table = rows()
    table[0][2] = table[1][3] = table[2][4] = missing
    cohort = load(text([HEADER, *table[:-1]], ","))
    reasons = ["not in table.txt", "no status", "no value for age", "no value for site"]
    assert [(loss.reason, loss.people) for loss in cohort.ledger.losses] == [(reason, 1) for reason in reasons]
    assert cohort.table["age"].min() == 40.5


def edited(row, column, value):
    table = rows()
    table[row][column] = value
    return text([HEADER, *table])


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (edited(0, 2, "2"), {}, "--case and --control"),
        (text([HEADER, *rows(("1", "1"))]), {}, "only one class"),
        (text([HEADER, *rows(("-9", "-9"))]), {}, "all are missing"),
        (edited(0, 2, "2"), {}, "--outcome quantitative"),
        (text(CLEAN), {"trait": "dissease"}, "no column 'dissease'.*'disease'"),
        (text(CLEAN), {"trait": None}, "--trait"),
        (text(CLEAN), {"covariates": "disease"}, "is the trait"),
        (edited(4, 3, "25,3"), {}, "line 6: '25,3' in column age"),
        (edited(4, 3, "forty"), {}, "line 6: 'forty'"),
        (text([*CLEAN, ["fam", "007", "1", "3", "Oslo"]]), {}, "'fam 007' twice"),
        (text([HEADER, *(["x", f"x{i}", *row[2:]] for i, row in enumerate(rows()))]), {}, "No ID.*'x x0'.*'fam 007'"),
        (text(CLEAN, " "), {}, "line 3: the number of cells"),
        (text(rows()), {}, "no header"),
        ("", {}, "empty"),
        (gzip.compress(text(CLEAN).encode())[:-20], {}, "cut off"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_ambiguous_or_wrong_tables_are_refused(load, content, options, message):
    with pytest.raises(InputError, match=message):
        load(content, **options)


def test_case_and_control_settle_three_values(load):
    status = load(edited(0, 2, "2"), case="1", control="0").outcome.status
    np.testing.assert_array_equal(status, [np.nan, *STATUS[1:]])


def test_fam_status_zero_is_missing_and_extra_columns_are_ignored(data, tmp_path):
    data.fam[:16, 5] = ["0", "-9"] * 8
    prefix = replace(data, fam=np.c_[data.fam, ["extra"] * 30]).write(tmp_path / "data")
    cohort = load_cohort([prefix], TrainOptions())
    assert np.nan_to_num(cohort.outcome.status, nan=-1).tolist() == [-1] * 16 + STATUS[16:]
    assert "probably the wrong column" in cohort.ledger.cautions[0]


def test_covariates_are_coded_once_and_checked_at_prediction(cohort, tmp_path):
    table = read_tsv(cohort.pheno).with_columns(
        sex=pl.col("sex").replace_strict({1: "male", 2: "female"}),
        constant=1,
        twin=pl.col("age"),
        site=pl.Series(["<b>x</b>", "=1+1", "$a$"] * 300),
    )
    table.write_csv(tmp_path / "table.csv")
    result = genorisk.train(
        cohort.prefix, covar=tmp_path / "table.csv", covariates="age,sex,constant,twin,site", by="site", **PLAIN
    )
    assert result.model.covariates[1].levels == ("female", "male")
    assert result.model.terms["twin"] == result.model.terms["constant"] == 0
    assert "no weight: constant, twin" in result.summary()
    assert "<b>" not in result.html()
    assert "&lt;b&gt;x&lt;/b&gt;" in result.html()
    table[0, "site"], table[1, "age"], table[2, "sex"] = "Mars", None, table[2, "sex"].upper()
    table.write_csv(tmp_path / "new.csv")
    scored = genorisk.predict(result.model, cohort.prefix, covar=tmp_path / "new.csv", min_coverage=0)
    assert scored.scores["study_probability"].is_null().arg_true().to_list() == [0, 1]
    assert "'Mars'" in scored.summary()
    bare = genorisk.predict(result.model, cohort.prefix).scores
    assert bare["study_probability"].count() == 0
    assert bare["score"].equals(scored.scores["score"])


def test_few_cases_and_many_covariates_give_finite_weights(cohort, tmp_path):
    data, random = Plink.read(cohort.prefix), np.random.default_rng(0)
    data = data.people(np.r_[np.flatnonzero(data.status == 1)[:50], np.flatnonzero(data.status == 0)[:60]])
    columns = {f"c{i}": random.normal(size=110) + (i == 0) * 9 * data.status for i in range(13)}
    pl.DataFrame({"IID": data.fam[:, 1].tolist()} | columns).write_csv(tmp_path / "table.csv")
    result = genorisk.train(data.write(tmp_path / "few"), covar=tmp_path / "table.csv", covariates=list(columns))
    assert max(map(abs, result.model.covariate_weights)) < 5
    assert "weak ridge" in result.summary()


def test_a_level_typed_in_several_ways_is_one_level(load):
    table = rows()
    spellings = ["Ko\u0308ln", "new  york ", "OSLO\u200b", "köln", "New\u00a0York", " oslo"]
    for row, spelling in zip(table, spellings, strict=False):
        row[4] = spelling
    sites = load(text([HEADER, *table, [*table[1][:4], "New York"]], ",")).table["site"]
    assert sites.n_unique() == 3
    assert sites.str.to_lowercase().to_list() == [site.lower() for site in SITES]


def test_an_id_that_pandas_took_for_missing_is_kept(load, tmp_path):
    table = pd.read_csv(io.StringIO(text(CLEAN)), sep="\t", dtype={"IID": str})
    assert table["IID"].isna().sum() == 1
    for cohort in load("", pheno=table), load("", pheno=table.drop(columns="FID")), load(table.to_csv(index=False)):
        assert_clean(cohort)
        assert any("without an ID" in note for note in cohort.ledger.notes)
    table.loc[0, "IID"] = None  # Either row could be that person's.
    assert load("", pheno=table).included.sum() == 28


def test_a_wide_table_costs_memory_only_for_what_is_asked(tmp_path):
    names, filler = [f"field{number}" for number in range(3000)], ["0.123456"] * 2999
    table = [["eid", *names], *([f"id{row}", *filler, str(row)] for row in range(500))]
    (tmp_path / "wide.txt").write_text(text(table))
    read_table(tmp_path / "wide.txt")  # Loads the libraries.
    tracemalloc.start()
    cells = read_table(tmp_path / "wide.txt", ["field2999"]).cells
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert cells["field2999"].to_list() == [str(row) for row in range(500)]
    assert peak < (tmp_path / "wide.txt").stat().st_size


def test_a_row_longer_than_the_csv_modules_limit_on_a_cell(load):
    assert_clean(load(text([[*row, *[f"x{number:029}" for number in range(5000)]] for row in CLEAN], ",")))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_the_first_accent_may_come_late(tmp_path, encoding):
    table = [["IID", "site"], *([f"id{row}", "Oslo" * 50] for row in range(1500)), ["Zoë", "Köln"]]
    (tmp_path / "late.tsv").write_text(text(table), encoding)
    assert read_table(tmp_path / "late.tsv").cells.row(-1) == ("Zoë", "Köln")


@pytest.mark.parametrize("form", ["bed", "vcf", "bgen", "ped"])
def test_a_person_called_na_is_kept_in_every_format_and_list(data, tmp_path, form):
    data.fam[:, 1] = ["NA", *(f"id{number}" for number in range(29))]
    path = data.write(tmp_path / "data").with_suffix(f".{form}")
    if form == "vcf":
        write_vcf(path, data.fam[:, 1], vcf_records(data))
    elif form == "bgen":
        write_bgen(path, data)
    elif form == "ped":
        path.with_suffix(".map").write_text(text(data.bim[:, :4]))
        path.write_text(text(np.c_[data.fam, np.array(["G G", "A G", "A A"])[data.calls.T]]))
    (tmp_path / "table.tsv").write_text(text([["IID", "disease"], *data.fam[:, [1, 5]]]))
    (tmp_path / "keep.txt").write_text("NA\nid0\n")
    options = TrainOptions.of({"pheno": tmp_path / "table.tsv", "keep": tmp_path / "keep.txt"})
    cohort = load_cohort([path], options)
    assert cohort.genotypes.people["iid"].filter(cohort.included).to_list() == ["NA", "id0"]
