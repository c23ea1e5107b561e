"""The fast readers give what the libraries give."""

from pathlib import Path

import numpy as np
import pytest

from genorisk import InputError
from genorisk.formats.genotypes import text_spans, vcf_calls
from genorisk.formats.genotypes.genotype_files import open_genotypes
from genorisk.genotypes import Dosages, Genotypes
from genorisk.ledger import Ledger
from genorisk.options.cohort import Reading
from genorisk.runtime import parallel

_HEADER = (
    '##fileformat=VCFv4.2\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
    '##FORMAT=<ID=DP,Number=1,Type=Integer,Description="">\n##INFO=<ID=R2,Number=1,Type=Float,Description="">\n'
    "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT"
)


def _contents(genotypes: Genotypes) -> tuple:
    units = Dosages.of(genotypes.read(np.arange(genotypes.n_variants))).units
    poor = None if genotypes.poorly_imputed is None else genotypes.poorly_imputed.tolist()
    return genotypes.identities.rows(), units.tobytes(), poor


def _both_ways(path: Path, monkeypatch: pytest.MonkeyPatch) -> list:
    """By our kernels in many spans, and by htslib alone. A refusal counts as a result."""
    results: list = []
    for fewest in (1, 10**9):
        monkeypatch.setattr(vcf_calls, "FEWEST_PEOPLE", fewest)
        try:
            with parallel.running(2):
                results.append(_contents(open_genotypes([path], Ledger(), Reading(min_info=0.5))))
        except InputError:
            results.append("refused")
    return results


def test_usual_and_odd_lines_are_read_as_htslib_reads_them(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    random, lines = np.random.default_rng(1), [_HEADER + "".join(f"\tp{i}" for i in range(37))]
    for position in range(1, 300):
        fields = random.choice(["GT", "GT:DS", "GT:DP", "GT:DP:DS"])
        odd = random.random() < 0.2
        calls = random.choice(["0/0", "0|1", "1/1", "./.", "./1", *["1", ".", "0/1/1"] * odd], 37)
        values = {"DS": ["0", "1.", ".", "0.123", ".5", "1e-2" if odd else "2.000"], "DP": ["7", "."]}
        cells = [":".join([call, *(random.choice(values[name]) for name in fields.split(":")[1:])]) for call in calls]
        cells[3] = cells[3].split(":")[0]
        alternative, info = random.choice(["C", "CTT", "C,G"], p=[0.8, 0.1, 0.1]), f"R2={random.random():.2f}"
        lines.append(
            "\t".join(["1", str(9 * position), f"rs{position};x", "A", alternative, ".", ".", info, fields, *cells])
        )
    (path := tmp_path / "mixed.vcf").write_text("\n".join(lines) + "\n")
    ours, theirs = _both_ways(path, monkeypatch)
    assert ours == theirs != "refused"


def test_public_vcfs_are_read_as_htslib_reads_them(public: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    found = [path for folder in ("formats", "misread") for path in sorted((public / folder).rglob("*.vcf*"))]
    paths = [path for path in found if path.suffix in (".vcf", ".gz") and path.stat().st_size < 100_000]
    assert len(paths) > 10
    for path in paths:
        ours, theirs = _both_ways(path, monkeypatch)
        assert ours == theirs, path.name


@pytest.mark.parametrize("parts", [1, 2, 7, 500])
def test_spans_hold_each_line_once(tmp_path: Path, parts: int) -> None:
    text = b"##first\n" + b"".join(b"x" * length + b"\n" for length in [0, 3, 90, 1, 1, 40, 0, 200])
    (path := tmp_path / "lines").write_bytes(text)
    found = b"".join(lines for span in text_spans.split(path, parts) for lines in text_spans.lines_in(path, span))
    assert b"##first\n" + found == text


@pytest.mark.parametrize(("bits", "compression", "phased"), [(8, "zlib", False), (16, "zstd", True), (5, None, False)])
def test_a_bgen_is_left_in_its_file(tmp_path: Path, bits: int, compression: str | None, phased: bool) -> None:
    from bgen import BgenWriter

    random, path = np.random.default_rng(bits), tmp_path / "some.bgen"
    with BgenWriter(path, 41, samples=[f"p{i}" for i in range(41)], compression=compression) as writer:
        for position in range(1, 20):
            chances = random.dirichlet([1, 1], (41, 2)).reshape(41, 4) if phased else random.dirichlet([1, 1, 1], 41)
            chances[position] = np.nan
            writer.add_variant("v", f"rs{position}", "1", 9 * position, ["A", "C"], chances, 2, phased, bits)
    _check_left_in_file(path, "BgenSource")


@pytest.mark.parametrize("dosages", [False, True])
def test_a_pgen_is_left_in_its_file(tmp_path: Path, dosages: bool) -> None:
    from pgenlib import PgenWriter

    copies = np.random.default_rng(1).choice([0, 1, 2, -9, *[0.3] * dosages], (19, 41))
    with PgenWriter(bytes(tmp_path / "some.pgen"), 41, 19, False, dosage_present=dosages) as writer:
        if dosages:
            writer.append_dosages_batch(copies.astype(np.float32))
        else:
            writer.append_biallelic_batch(copies.astype(np.int8))
    (tmp_path / "some.psam").write_text("#IID\n" + "".join(f"p{i}\n" for i in range(41)))
    sites = "".join(f"1\t{9 * i}\trs{i}\tA\tC\n" for i in range(1, 20))
    (tmp_path / "some.pvar").write_text(f"#CHROM\tPOS\tID\tREF\tALT\n{sites}")
    _check_left_in_file(tmp_path / "some.pgen", "PgenSource")


def _check_left_in_file(path: Path, kind: str) -> None:
    whole = open_genotypes([path], Ledger())
    part = open_genotypes([path], Ledger(), wanted=[whole.variants[::2]])
    assert [type(source).__name__ for source in part.sources if len(source)] == [kind]
    assert part.variants.equals(whole.variants[::2])
    ours, theirs = Dosages.of(part.read(np.arange(10))), Dosages.of(whole.read(np.arange(0, 19, 2)))
    assert np.allclose(ours.copies(), theirs.copies(), rtol=0, atol=1e-4, equal_nan=True)
