"""Sequencing files as they come, and small inputs that were once misread."""

import gzip
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from haplotypes import DEPTH, HEADER, World

import genorisk
from genorisk import InputError
from genorisk.formats.fasta import Fasta
from genorisk.formats.genotypes.genetic_map import centimorgans
from genorisk.formats.genotypes.vcf_out import BGZF_END, _bgzf_block
from genorisk.ledger import Ledger

from support import FROZEN, PLAIN, Plink, read_copies, reference_case, vcf_records, write_score, write_vcf

MISREAD = FROZEN / "misread"
HEAD = "rsID chr_name chr_position effect_allele other_allele effect_weight"


def misread(case, target="target.*", sites=False, **options):
    if sites:
        options |= {"absent": "reference", "ref_alleles": MISREAD / case / "sites.pvar"}
    return genorisk.predict(MISREAD / case / "score.txt", *(MISREAD / case).glob(target), **options)


def whole_scores(result):
    assert result.scores["coverage"].to_list() == pytest.approx([1] * len(result.scores))
    return pytest.approx(result.scores["score"].to_list(), abs=1e-4)


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("gvcf_suffix", [0.17]),
        ("insertion_and_deletion", [0.68, 0.77, 1.31, -1.82]),
        ("padded_alleles", [0, 1, 2, 0]),
        ("third_allele", [1.40]),
        ("haplotype_dosages", [0.8, 1.2]),
        ("download_with_indel", [2]),
    ],
)
def test_inputs_that_were_misread(case, expected):
    assert whole_scores(misread(case, sites=case == "third_allele")) == expected


def test_reference_calls_do_not_say_which_way_an_indel_runs(tmp_path):
    result = misread("reference_call_at_deletion", min_coverage=0.5)
    assert result.variants["outcome"].str.starts_with("matched").to_list() == [True] * 30 + [False]
    for alleles, expected in (("CTG C", 0.17), ("C CTG", 2.17)):
        sites = write_score(tmp_path / "s.pvar", "#CHROM POS ID REF ALT", f"7 200000 . {alleles}")
        assert whole_scores(misread("reference_call_at_deletion", ref_alleles=sites)) == [expected]


def test_a_file_of_all_sites_on_another_build_is_refused():
    with pytest.raises(InputError, match="another genome build"):
        misread("all_sites_other_build", min_coverage=0)


def test_a_site_in_an_uncalled_block_is_missing():
    result = misread("gvcf_no_call_block", sites=True, min_coverage=0)
    assert result.scores["coverage"][0] == pytest.approx(1 - result.variants["share"][0])


@pytest.mark.parametrize("people", ["men.vcf", "women.vcf"])
def test_imputation_quality_is_judged_at_each_persons_ploidy(people):
    result = misread("male_x_quality", people, min_info=0.8, min_coverage=0.1)
    assert result.variants["outcome"].str.contains("--min-info").to_list() == [True, False, False, False]


def test_an_unparsable_call_is_refused_by_name():
    with pytest.raises(InputError, match="malformed record, at '1:100'"):
        misread("unparsable_call")


def test_no_mutation_of_a_vcf_ends_in_a_signal_or_a_traceback(tmp_path):
    script = Path(__file__).with_name("vcf_fuzzing.py")
    done = subprocess.run([sys.executable, script, tmp_path, "0", "120"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"Seed {done.stdout.split()[-1]}: {done.stderr}"
    assert 10 < int(done.stdout.split()[-1]) < 100


def test_leading_phase_marks_and_no_ploidy(tmp_path):
    path = write_vcf(tmp_path / "a.vcf", "abc", ["1 5 . A G . GT |0|1 /1/1 |1"])
    path.write_text(path.read_text().replace("VCFv4.2", "VCFv4.4"))
    assert read_copies(path)[1].tolist() == [[1, 2, 2]]
    from bgen import BgenWriter

    with BgenWriter(tmp_path / "a.bgen", 2, ["a", "b"]) as writer:
        probabilities = np.array([[0, 1, 0], [1, np.nan, np.nan]])
        writer.add_variant("v", "v", "1", 5, ["A", "G"], probabilities, ploidy=np.array([2, 0], np.uint8))
    for alleles in ("A G", "G A"):
        score = write_score(tmp_path / "w", HEAD, f"_ 1 5 {alleles} 1")
        assert whole_scores(genorisk.predict(score, tmp_path / "a.bgen")) == [1, 0]


@pytest.fixture(scope="module")
def world():
    return World(3, n_people=3)


def weighted(world, path):
    """A score of every variant that is alone at its locus, and the true sums."""
    lines, truth, random = [HEAD], 0, np.random.default_rng(0)
    for locus in (locus for locus in world.loci if len(locus.edits) == 1):
        [edit], weight, counts_ref = locus.edits, random.integers(1, 9), random.random() < 0.5
        alleles = (edit.ref, edit.alt) if counts_ref else (edit.alt, edit.ref)
        lines.append(f"_ 1 {edit.pos} {' '.join(alleles)} {weight}")
        truth += weight * world.truth(locus, edit, counts_ref)
    return write_score(path, *lines), truth.tolist()


def indexed(path, counts=True):
    """As bgzip and tabix leave it. Old versions of tabix wrote no bin of record counts."""
    if not shutil.which("tabix"):
        pytest.skip("needs tabix")
    packed = path.with_suffix(".g.vcf.gz")
    packed.write_bytes(_bgzf_block(path.read_bytes()) + BGZF_END)
    subprocess.run(["tabix", "-p", "vcf", packed], check=True)
    if not counts:
        index = Path(f"{packed}.tbi")
        data = gzip.decompress(index.read_bytes())
        bins, special = 36 + struct.unpack_from("<i", data, 32)[0], data.index(struct.pack("<Ii", 37450, 2))
        fewer = struct.pack("<i", struct.unpack_from("<i", data, bins)[0] - 1)
        index.write_bytes(_bgzf_block(data[:bins] + fewer + data[bins + 4 : special] + data[special + 40 :]) + BGZF_END)
    return packed


@pytest.mark.parametrize("index", ["none", "whole", "without counts"])
def test_gvcfs_of_one_person_each_are_scored_in_one_run(world, tmp_path, index):
    score, truth = weighted(world, tmp_path / "score.txt")
    files, _ = world.write("gvcf", world.records("split"), tmp_path)
    if index != "none":
        files = [indexed(file, counts=index == "whole") for file in files]
        assert read_copies(files[0])[0].n_variants > 100
    result = genorisk.predict(score, *files, ref_alleles=world.write_sites(tmp_path / "sites.pvar"))
    assert whole_scores(result) == truth and result.scores["IID"].to_list() == world.people
    assert "not used" not in result.summary()


def test_a_gvcf_needs_reference_alleles_and_the_right_build(world, tmp_path):
    score, _ = weighted(world, tmp_path / "score.txt")
    [file, *_], _ = world.write("gvcf", world.records("split"), tmp_path)
    with pytest.raises(InputError, match=r"blocks of the gVCF.*--ref-alleles"):
        genorisk.predict(score, file)
    table = pl.read_csv(score, separator="\t")
    snps = table.filter(pl.concat_str("effect_allele", "other_allele").str.len_bytes() == 2)
    genome = world.write_fasta(tmp_path / "genome.fa")
    alone = genorisk.predict(snps, file, ref_alleles=world.write_sites(tmp_path / "sites.pvar"))
    assert whole_scores(genorisk.predict(snps, file, ref_alleles=genome)) == alone.scores["score"].to_list()
    with pytest.raises(InputError, match="another genome build"):
        genorisk.predict(snps.with_columns(pl.col("chr_position") + 77), file, ref_alleles=genome, min_coverage=0)
    with pytest.raises(InputError, match="not the genome of these genotypes"):
        genorisk.predict(snps, file, ref_alleles=World(4).write_fasta(tmp_path / "other.fa"))


def test_a_block_without_reads_is_missing_though_it_says_reference(tmp_path):
    records = ["1 1 . A <NON_REF> END=9 GT:DP 0/0:0", "1 10 . A G . GT:DP 0/1:9", "1 11 . A <*> END=30 GT:DP 0/0:9"]
    sites = write_score(tmp_path / "s.pvar", "#CHROM POS ID REF ALT", *(f"1 {at} . C T" for at in (5, 20, 40)))
    score = write_score(tmp_path / "w", HEAD, "_ 1 10 G A 1", *(f"_ 1 {at} C T 1" for at in (5, 20, 40)))
    path = write_vcf(tmp_path / "a.vcf", "a", records, HEADER + DEPTH)
    assert genorisk.predict(score, path, ref_alleles=sites, min_coverage=0).scores["coverage"][0] == 0.5


def test_a_merged_vcf_is_asked_what_its_blanks_are(world, tmp_path):
    score, truth = weighted(world, tmp_path / "score.txt")
    [path], _ = world.write("merged", world.records("joined"), tmp_path)
    with pytest.raises(InputError, match=r"merged.*--absent reference, or --absent missing"):
        genorisk.predict(score, path)
    sites = world.write_sites(tmp_path / "sites.pvar")
    assert whole_scores(genorisk.predict(score, path, absent="reference", ref_alleles=sites)) == truth
    assert genorisk.predict(score, path, absent="missing", min_coverage=0).scores["coverage"].max() < 1


def test_a_person_among_many_files_scores_as_alone(tmp_path):
    score = write_score(tmp_path / "w", "rs1 G 1", "rs2 T 10", "rs3 G 100")
    twice = ["1 1 rs1 A G . GT 0/1", "1 1 rs1 A G . GT 1/1", "MT 3 rs3 A G . GT 1"]
    files = [
        write_vcf(tmp_path / "a.vcf", "a", twice),
        write_vcf(tmp_path / "b.vcf", "b", [*twice[1:], "1 2 rs2 C T . GT 0/1"]),
    ]
    alone = [genorisk.predict(score, file).scores["score"][0] for file in files]
    assert genorisk.predict(score, *files).scores["score"].to_list() == pytest.approx(alone)


def test_files_of_several_people_that_cannot_be_scored_together(world, tmp_path):
    score, _ = weighted(world, tmp_path / "score.txt")
    files, _ = world.write("carried", world.records("split"), tmp_path)
    with pytest.raises(InputError, match="--absent reference, or --absent missing"):
        genorisk.predict(score, *files)
    with pytest.raises(InputError, match="shares no people"):
        read_copies(*files)
    files[1].write_text(files[1].read_text().replace("\tp1\n", "\tp0\n"))
    with pytest.raises(InputError, match="their calls differ"):
        genorisk.predict(score, *files, absent="missing", min_coverage=0)


@pytest.mark.parametrize("form", ["plain", "indexed", "gzip", "windows"])
def test_a_fasta_in_every_form(world, tmp_path, form):
    path = world.write_fasta(tmp_path / "genome.fa")
    path.write_text(">chrM\nACG\n" + path.read_text())
    if form == "indexed":
        Path(f"{path}.fai").write_text(f"chrM\t3\t6\t3\t4\nchr1\t{len(world.genome) - 1}\t24\t60\t61\n")
    elif form != "plain":
        data = path.read_bytes()
        path.write_bytes(gzip.compress(data) if form == "gzip" else data.replace(b"\n", b"\r\n"))
    genome, last = Fasta(path, tmp_path), len(world.genome) - 1
    assert genome.sequence("1", 55, 130) == world.genome[55:185] and genome.sequence("MT", 2, 9) == "CG"
    assert genome.bases("1", np.array([1, 60, 61, last, last + 1])).to_list() == [
        *(world.genome[at] for at in (1, 60, 61, last)),
        None,
    ]
    if form == "indexed":
        path.write_text(">" + path.read_text())
        with pytest.raises(InputError, match="not the index"):
            Fasta(path)


def test_a_provisional_ref_is_no_evidence(tmp_path):
    score = write_score(
        tmp_path / "w", "#CHROM POS ID REF ALT PROVISIONAL_REF? A1 BETA", "1 9 . A G N G 1", "1 5 . C CT N CT 1"
    )
    header = "##INFO=<ID=PR,Number=0,Type=Flag,Description=Provisional>"
    for info, matched in ((".", False), ("PR", True)):
        path = write_vcf(tmp_path / "a.vcf", "ab", [f"1 5 . CT C {info} GT 0/0 0/1", "1 9 . A G . GT 0/0 0/1"], header)
        assert genorisk.predict(score, path, min_coverage=0).variants["outcome"][1].startswith("matched") == matched
    sites = write_score(tmp_path / "s.pvar", "#CHROM POS ID REF ALT INFO", "1 5 . CT C PR")
    with pytest.raises(InputError, match="provisional"):
        genorisk.predict(score, path, ref_alleles=sites)


def test_a_model_keeps_an_insertion_and_a_deletion_apart(tmp_path):
    data = reference_case()[0]
    data.bim[1::2, [0, 3]], data.bim[:, 1] = data.bim[::2][:, [0, 3]], "."
    data.bim[::2, 4:], data.bim[1::2, 4:] = ["C", "CT"], ["CT", "C"]
    path = write_vcf(tmp_path / "a.vcf", data.fam[:, 1], vcf_records(data))
    table = pl.DataFrame({"IID": data.fam[:, 1].tolist(), "status": data.status})
    result = genorisk.train(path, pheno=table, trait="status", out=tmp_path / "run", no_report=True, **PLAIN)
    test = result.predictions["split"] == "test"
    again = genorisk.predict(tmp_path / "run", path).scores["score"].filter(test)
    assert again.std() > 0.2 and again.to_list() == pytest.approx(result.predictions["score"].filter(test).to_list())


def test_y_and_mt_count_one_copy_as_in_plink(tmp_path):
    """`plink2 --score` gives these sums, with the same frequencies."""
    bim = [[name, name, "0", "5000000", "G", "A"] for name in ("X", "Y", "MT")]
    fam = [["0", name, "0", "0", sex, "1"] for name, sex in zip("abcd", "1121", strict=True)]
    calls = np.array([[2, 0, 1, 3], [2, 0, 3, 3], [2, 1, 0, 3]])
    prefix = Plink(calls, np.array(bim, object), np.array(fam, object)).write(tmp_path / "sex")
    for row, expected in (("X G", [2, 0, 1, 1]), ("Y A", [0, 1, 0, 0.5]), ("MT G", [1, 0.5, 0, 0.5])):
        score = write_score(tmp_path / "w", "rsID effect_allele effect_weight allelefrequency_effect", f"{row} 1 0.5")
        assert genorisk.predict(score, prefix).scores["score"].to_list() == pytest.approx(expected)


@pytest.mark.parametrize("positions", [True, False])
@pytest.mark.parametrize("form", ["bed", "vcf"])
def test_a_score_that_is_not_on_the_chip_is_not_blamed_on_the_build(tmp_path, form, positions):
    data = reference_case()[0].people(slice(9))
    data.bim[:, 1] = [f"rs{number}" for number in range(300)]
    path = (
        data.write(tmp_path / "a") if form == "bed" else write_vcf(tmp_path / "a.vcf", "abcdefghi", vcf_records(data))
    )
    places = [f"1 {1000 * number + 7}" if positions else "_ _" for number in range(60)]
    score = write_score(tmp_path / "w", HEAD, *(f"rs9{n:03} {place} A G 1" for n, place in enumerate(places)))
    with pytest.raises(InputError, match="another chip") as caught:
        genorisk.predict(score, path)
    assert "build" not in str(caught.value) and "Give" not in str(caught.value)


def test_shapeit2s_genetic_map(tmp_path):
    (tmp_path / "chr20.gmap").write_text("pposition rrate gposition\n1000 8.0 0.25\n3000 0.5 1.75\n")
    sites = pl.DataFrame({"chrom": "20", "pos": [1000, 2000]})
    assert centimorgans([tmp_path / "chr20.gmap"], sites, Ledger()).tolist() == [0.25, 1]
