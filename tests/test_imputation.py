"""Imputation: the model against a plain twin, accuracy against the truth and Beagle, and panels good and bad."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imputing import POPULATION, dosages, squared_correlations, vcf_lines, write_vcf

import genorisk
from genorisk import InputError
from genorisk.transfer.imputation.hmm import ERROR, STATES, forward, trace, workspace

from support import Plink

EXAMPLE = Path("/usr/share/doc/shapeit4/examples/test")


@pytest.fixture(scope="module")
def chip(tmp_path_factory):
    out = tmp_path_factory.mktemp("chip") / "chip"
    return genorisk.simulate(out=out, people=60, chip="b", missing=0.02, panel=150, **POPULATION)


@pytest.fixture(scope="module")
def imputed(chip):
    return genorisk.impute(chip.prefix, reference=chip.panel, map=chip.map, out=chip.prefix.with_name("all.vcf.gz"))


def hidden_markov_case(seed, markers):
    random = np.random.default_rng(seed)
    calls, carried = (random.integers(0, top, shape, np.uint8) for top, shape in ((4, markers), (2, (markers, STATES))))
    jump = np.r_[1, 10 ** random.uniform(-3, -0.1, markers - 1)]
    table, margins = workspace(markers)
    forward(calls, carried, jump, table, margins)
    emissions = [
        np.where((np.add.outer(row, row) == call) | (call == 3), 1, ERROR)
        for row, call in zip(carried, calls, strict=True)
    ]
    moves = [(1 - r) * np.eye(STATES) + r / STATES for r in jump]
    return table, margins, jump, emissions, moves


@given(st.integers(0, 10**6), st.integers(1, 40))
def test_the_forward_pass_equals_matrix_products(seed, markers):
    table, _, _, emissions, moves = hidden_markov_case(seed, markers)
    expected = np.ones((STATES, STATES))
    for found, emission, move in zip(table[:-1], emissions, moves, strict=True):
        expected = move @ expected @ move * emission
        expected /= expected.sum()
        np.testing.assert_allclose(found / found.sum(), expected, rtol=1e-4)


def test_paths_are_drawn_from_the_posterior():
    table, margins, jump, emissions, moves = hidden_markov_case(3, 6)
    paths = np.empty((40_000, 6, 2), np.uint8)
    for key, slots in enumerate(paths):
        trace(table, margins, jump, np.uint64(key), slots)
    behind = np.ones((STATES, STATES))
    for m in range(5, -1, -1):
        posterior = table[m] * behind / (table[m] * behind).sum()
        drawn = np.histogram2d(*paths[:, m].T, np.arange(STATES + 1))[0]
        expected = posterior * len(paths)
        assert (np.abs(drawn - expected) < 5 * np.sqrt(expected) + 3).all()
        behind = moves[m] @ (behind * emissions[m]) @ moves[m]


def test_dosages_are_accurate_and_know_how_accurate(chip, imputed, tmp_path):
    truth = Plink.read(genorisk.simulate(out=tmp_path / "truth", people=60, **POPULATION).prefix)
    found, typed, untyped = dosages(imputed.out), Plink.read(chip.prefix).calls, imputed.variants["imputed"].to_numpy()
    assert imputed.variants["id"].to_list() == truth.bim[:, 1].tolist()
    np.testing.assert_array_equal(found[~untyped][typed < 3], typed[typed < 3])
    assert (imputed.n_filled, imputed.n_missing) == ((typed == 3).sum(), 0)
    assert np.corrcoef(found[~untyped][typed == 3], truth.calls[~untyped][typed == 3])[0, 1] > 0.85
    actual, estimated = squared_correlations(found, truth.calls)[untyped], imputed.variants["r2"].to_numpy()[untyped]
    assert actual.mean() > 0.7
    assert estimated.mean() == pytest.approx(actual.mean(), abs=0.06)
    assert np.corrcoef(actual, estimated)[0, 1] > 0.8


def test_a_person_is_imputed_alike_alone_on_any_strand_and_with_any_threads(chip, imputed, tmp_path):
    alone = Plink.read(chip.prefix).people([17])
    alone = alone.swapped(np.arange(len(alone.bim)) % 3 == 0).flipped(slice(None))
    # As PLINK writes one person: an allele that they do not carry has no name.
    alone.bim[np.isin(alone.calls[:, 0], (0, 3)), 4] = "0"
    alone.bim[np.isin(alone.calls[:, 0], (2, 3)), 5] = "0"
    options = {"reference": chip.panel, "map": chip.map, "threads": 1}
    result = genorisk.impute(alone.write(tmp_path / "one"), out=tmp_path / "one.vcf", **options)
    in_panel = result.variants["r2"].is_not_null().to_numpy()
    np.testing.assert_array_equal(dosages(result.out)[in_panel, 0], dosages(imputed.out)[:, 17])


def as_bcf(source, folder):
    import cyvcf2

    reader = cyvcf2.VCF(source)
    writer = cyvcf2.Writer(folder / "panel.bcf", reader, mode="wb")
    for record in reader:
        writer.write_record(record)
    writer.close()
    return folder / "panel.bcf"


def as_pgen(source, folder, phased=True):
    import pgenlib

    records = vcf_lines(source)[1]
    alleles = np.array([list("".join(record[9:]).replace("|", "")) for record in records], np.int32)
    with pgenlib.PgenWriter(
        bytes(folder / "panel.pgen"), 150, len(records), False, hardcall_phase_present=phased
    ) as file:
        file.append_alleles_batch(alleles, phased)
    write_vcf(folder / "panel.pvar", ["#CHROM\tPOS\tID\tREF\tALT"], [record[:5] for record in records])
    return folder / "panel"


def by_chromosome(source, folder):
    header, records = vcf_lines(source)
    for name in "12":
        write_vcf(folder / f"part{name}.vcf", header, [[f"chr{name}", *row[1:]] for row in records if row[0] == name])
    return folder / "part*.vcf"


def with_third_alleles(source, folder):
    header, records = vcf_lines(source)
    joined = [[*row[:4], f"{row[3]}TT,{row[4]}", *row[5:9], *(c.replace("1", "2") for c in row[9:])] for row in records]
    return write_vcf(folder / "joined.vcf", header, joined)


def with_index(source, folder):
    if not shutil.which("tabix"):
        pytest.skip("needs tabix")
    subprocess.run(["tabix", shutil.copy(source, folder)], check=True)
    return folder / source.name


@pytest.mark.parametrize("convert", [as_bcf, as_pgen, by_chromosome, with_index])
def test_every_form_of_a_panel_gives_the_same_dosages(chip, imputed, tmp_path, convert):
    few = Plink.read(chip.prefix).people([5, 2]).write(tmp_path / "few")
    result = genorisk.impute(few, reference=convert(chip.panel, tmp_path), map=chip.map, out=tmp_path / "out.vcf")
    np.testing.assert_array_equal(dosages(result.out), dosages(imputed.out)[:, [5, 2]])


def test_each_allele_of_a_joined_site_is_imputed_apart(chip, imputed, tmp_path):
    few = Plink.read(chip.prefix).people(slice(20)).write(tmp_path / "few")
    result = genorisk.impute(
        few, reference=with_third_alleles(chip.panel, tmp_path), map=chip.map, out=tmp_path / "o.vcf"
    )
    found = dosages(result.out)
    assert not found[0::2].any()
    assert np.corrcoef(found[1::2].ravel(), dosages(imputed.out)[:, :20].ravel())[0, 1] > 0.98


@pytest.mark.parametrize("header", ["pos chr cM", "Chromosome\tPosition(bp)\tRate(cM/Mb)\tMap(cM)"])
def test_maps_of_other_tools_are_read_alike(chip, imputed, tmp_path, header):
    form = "{3} {0} {2}\r\n" if header.startswith("pos") else "chr{0}\t{3}\t1.5\t{2}\n"
    lines = [form.format(*line.split()) for line in chip.map.read_text().splitlines()]
    (tmp_path / "map.txt").write_text("".join([header + "\n", *lines]))
    one = Plink.read(chip.prefix).people([0]).write(tmp_path / "one")
    result = genorisk.impute(one, reference=chip.panel, map=tmp_path / "map.txt", out=tmp_path / "out.vcf")
    np.testing.assert_array_equal(dosages(result.out)[:, 0], dosages(imputed.out)[:, 0])


def moved(row, name):
    return [row[0], str(int(row[1]) + 1234), name, *row[3:]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: [[cell.replace("|", "/") for cell in row] for row in rows], "is not phased"),
        (lambda rows: [[*row[:-1], ".|."] for row in rows], "has missing or haploid calls"),
        (lambda rows: [moved(row, row[2]) for row in rows], "is on another genome build"),
        (lambda rows: [moved(row, ".") for row in rows], "probably on another genome build"),
        (lambda rows: [["7", *row[1:]] for row in rows if row[0] == "1"], "only chromosome 7, and lacks .*1, 2"),
        (lambda rows: rows[::-1], "is not sorted"),
        (lambda rows: [*rows[:-1], rows[-1][:40]], "cut off"),
    ],
)
def test_a_bad_panel_is_told_what_is_wrong(chip, tmp_path, change, message):
    header, records = vcf_lines(chip.panel)
    panel = write_vcf(tmp_path / "bad.vcf", header, change(records))
    with pytest.raises(InputError, match=message):
        genorisk.impute(chip.prefix, reference=panel, out=tmp_path / "out.vcf")
    assert [path.name for path in tmp_path.iterdir()] == ["bad.vcf"]


def test_other_mistakes(chip, tmp_path, command):
    (tmp_path / "short.map").write_text("".join(chip.map.read_text().splitlines(keepends=True)[:50]))
    for words, message in [
        (["--reference", as_pgen(chip.panel, tmp_path, phased=False)], "is not phased"),
        (["--reference", chip.pheno], "is not a VCF or BCF"),
        (["--reference", tmp_path / "none*.bcf"], "Cannot find the panel"),
        (["--reference", chip.panel, "--map", tmp_path / "short.map"], "lacks chromosome 2"),
        (["--reference", chip.panel, "--map", chip.pheno], "is not a genetic map"),
        (["--map", chip.map], "Give the panel too"),
        (["--reference", chip.panel, "--out", chip.panel, "--force"], "is an input"),
        (["--out", chip.panel, "--force"], "not an earlier result"),
    ]:
        status, printed = command("impute", chip.prefix, "--out", tmp_path / "out.vcf", *words)
        assert (status, message in printed) == (2, True), printed


def test_a_chromosome_that_the_panel_lacks_is_named_and_kept(chip, tmp_path):
    few = Plink.read(chip.prefix).people(slice(4))
    panel = by_chromosome(chip.panel, tmp_path).with_name("part2.vcf")
    result = genorisk.impute(few.write(tmp_path / "few"), reference=panel, out=tmp_path / "out.vcf")
    assert "lacks chromosome 1" in result.summary()
    first = few.calls[few.bim[:, 0] == "1"]
    np.testing.assert_array_equal(np.nan_to_num(dosages(result.out)[: len(first)], nan=3), first)


def test_calls_of_unknown_strand_give_way_to_imputed_ones(chip, imputed, tmp_path):
    data = Plink.read(chip.prefix).people(slice(20))
    mixed = data.flipped(np.arange(len(data.bim)) % 2 == 0).write(tmp_path / "mixed")
    result = genorisk.impute(mixed, reference=chip.panel, map=chip.map, out=tmp_path / "out.vcf")
    ambiguous = np.isin(data.bim[:, 4] + data.bim[:, 5], ["AT", "TA", "CG", "GC"])
    assert f"the calls of {ambiguous.sum()} A/T and C/G SNPs" in result.summary()
    assert result.variants["id"].equals(imputed.variants["id"])
    rows = np.isin(result.variants["id"], data.bim[ambiguous, 1].astype(str))
    assert np.corrcoef(dosages(result.out)[rows].ravel(), dosages(imputed.out)[rows, :20].ravel())[0, 1] > 0.85


def test_without_a_panel_neighbours_fill_calls_and_status_has_no_say(tmp_path):
    options = {"people": 300, **POPULATION, "variants": 300}
    truth = Plink.read(genorisk.simulate(out=tmp_path / "truth", **options).prefix).calls
    data = Plink.read(genorisk.simulate(out=tmp_path / "gaps", missing=0.05, **options).prefix)
    found, gaps = dosages(genorisk.impute(tmp_path / "gaps", out=tmp_path / "a.vcf").out), data.calls == 3
    np.testing.assert_array_equal(found[~gaps], truth[~gaps])
    assert ((found - truth)[gaps] ** 2).mean() < 0.6 * ((truth - truth.mean(axis=1, keepdims=True))[gaps] ** 2).mean()
    other = data.with_status(1 - data.status).write(tmp_path / "other")
    np.testing.assert_array_equal(dosages(genorisk.impute(other, out=tmp_path / "b.vcf").out), found)


def test_hapmap_on_the_other_build_is_refused(public, tmp_path):
    import cyvcf2

    panels = sorted((public / "cohorts/hapmap2_chr20").glob("*.bcf"))
    records = [
        (r.ID, r.POS, r.ALT[0], r.REF, r.genotype.array()[:2, :2].sum(axis=1)) for r in cyvcf2.VCF(panels[0]) if r.ALT
    ]
    data = Plink.of(np.array([record[4] for record in records[::8]]), [0, 1])
    data.bim[:] = [["20", name, "0", str(pos), alt, ref] for name, pos, alt, ref, _ in records[::8]]
    with pytest.raises(InputError, match="on another genome build"):
        genorisk.impute(data.write(tmp_path / "b37"), reference=panels[1], out=tmp_path / "out.vcf")


@pytest.mark.skipif(not (EXAMPLE.is_dir() and shutil.which("beagle")), reason="needs Beagle and shapeit4-example")
def test_real_haplotypes_are_imputed_as_well_as_by_beagle(tmp_path):
    (header, truth), (panel_header, panel) = (
        vcf_lines(EXAMPLE / f"{name}.vcf.gz") for name in ("unphased", "reference")
    )
    array = {row[1] for row in vcf_lines(EXAMPLE / "scaffold.vcf.gz")[1]}
    truth, panel = truth[:8000], write_vcf(tmp_path / "panel.vcf", panel_header, panel[:8000])
    calls = np.array([[cell[:3].count("1") for cell in row[9:]] for row in truth])
    typed = [v for v, row in enumerate(truth) if row[1] in array and len(row[3] + row[4]) == 2][::4]
    masked = [[*truth[v][:8], "GT", *np.array(["0/0", "0/1", "1/1"])[calls[v]]] for v in typed]
    target = write_vcf(tmp_path / "target.vcf", header, masked)
    subprocess.run(
        ["beagle", f"gt={target}", f"ref={panel}", f"out={tmp_path}/beagle"], check=True, capture_output=True
    )
    data = Plink.of(calls[typed], np.zeros(calls.shape[1]))
    data.bim[:] = [[row[0], row[2], "0", row[1], row[4], row[3]] for row in masked]
    genorisk.impute(data.write(tmp_path / "target"), reference=panel, out=tmp_path / "ours.vcf.gz")
    judged = np.abs(calls.mean(axis=1) / 2 - 0.5) <= 0.45
    judged[typed] = False
    ours, theirs = (squared_correlations(dosages(tmp_path / f"{n}.vcf.gz"), calls)[judged] for n in ("ours", "beagle"))
    assert ours.mean() > theirs.mean() - 0.01 > 0.8
