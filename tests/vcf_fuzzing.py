"""Reads seeded mutations of small VCFs. It runs as a process of its own, so that a crash shows as its exit status.

python tests/vcf_fuzzing.py FOLDER FIRST_SEED LAST_SEED
"""

import faulthandler
import gzip
import random
import shutil
import subprocess
import sys
from pathlib import Path

import genorisk
from genorisk import InputError
from genorisk.formats.genotypes.panel import open_panel
from genorisk.formats.genotypes.vcf_out import BGZF_END, _bgzf_block
from genorisk.ledger import Ledger

from support import read_copies, write_score, write_vcf

DECLARED = [
    "##contig=<ID=1>",
    "##contig=<ID=X>",
    "##INFO=<ID=END,Number=1,Type=Integer,Description=x>",
    "##INFO=<ID=R2,Number=1,Type=Float,Description=x>",
    "##INFO=<ID=PR,Number=0,Type=Flag,Description=x>",
    *(
        f"##FORMAT=<ID={name},Number={number},Type={kind},Description=x>"
        for name, number, kind in map(
            str.split, ["GT 1 String", "DP 1 Integer", "DS A Float", "HDS 2 Float", "GP G Float"]
        )
    ),
]
RECORDS = [
    "1 100 rs1 A G R2=0.9 GT:DS 0/1:0.9 1|1:1.8",
    "1 150 . C <NON_REF> END=250 GT:DP 0/0:30 ./.:0",
    "1 300 rs3 ATT A,GTT,* . GT:DP 1/2:9 0/3:7",
    "1 302 . T C PR GT:GP 0/0:1,0,0 0/1:0.1,0.8,0.1",
    "1 400 rs4 C CT . GT:HDS 0|1:0.1,0.9 0|0:0,0",
    "X 500 rs5 G A . GT:DS 1:0.8 0/1:1",
]
WEIGHTS = ["rs1 1 100 G A 1", "_ 1 200 T C 1", "rs3 1 300 A G 1", "_ 1 302 T C 1", "rs4 1 400 C CT 1", "_ X 500 A G 1"]
WORDS = [
    *[b"", b".", b"..", b"NA", b"-1", b"0", b"2", b"9", b"127", b"300", b"1e99", b"nan", b"inf", b"0.5", b"9" * 25],
    *[
        b"\t",
        b"\n",
        b"\r",
        b" ",
        b"\0",
        b"\xff",
        b"\xc3\xa9",
        b":",
        b",",
        b";",
        b"=",
        b"/",
        b"|",
        b"<",
        b">",
        b'"',
        b"#",
    ],
    *[
        b"GT",
        b"DS",
        b"GP",
        b"HDS",
        b"DP",
        b"END",
        b"GT:GT",
        b"DP:DS:GT",
        b"*",
        b"<DEL>",
        b"<*>",
        b"N",
        b"Y",
        b"A",
        b"2147483648",
    ],
    *[b"Integer", b"Float", b"String", b"Flag", b"0/0/0/0/0", b"|0|1", b"1,2,3,4", b"A" * 300, b"END=-5", b"END=1"],
]
BREAKS = b"\t\n:,;=/|<>"


def mutated(data, chance):
    for _ in range(chance.choice([1, 1, 2, 4])):
        body = data.find(b"#CHROM") if chance.random() < 0.8 else 0
        start = stop = chance.randrange(max(body, 0), len(data))
        breaks = chance.choice([BREAKS, b"\t\n"])
        if chance.random() < 0.8:  # A whole value, or a whole field.
            while start and data[start - 1] not in breaks:
                start -= 1
            while stop < len(data) and data[stop] not in breaks:
                stop += 1
        else:
            stop += chance.choice([0, 1, 1, 20])
        data = data[:start] + chance.choice([*WORDS, bytes([chance.randrange(256)])]) + data[stop:] or b"\n"
    return data


def damaged_file(folder, seed):
    chance = random.Random(seed)
    header = [line for line in DECLARED if chance.random() < 0.85]
    form = chance.choice(["vcf", "vcf", "vcf.gz", "indexed", "bcf"])
    whole = write_vcf(folder / "whole.vcf", "ab", RECORDS, " ".join(DECLARED if form == "bcf" else header))
    for index in folder.glob("*.tbi"):
        index.unlink()
    if form == "bcf":
        from cyvcf2 import VCF, Writer

        writer = Writer(str(folder / "whole.bcf"), reader := VCF(str(whole)), mode="wb")
        for variant in reader:
            writer.write_record(variant)
        writer.close()
        data = bytearray(gzip.decompress((folder / "whole.bcf").read_bytes()))
        for _ in range(chance.choice([1, 2])):
            data[chance.randrange(data.find(b"#CHROM"), len(data))] = chance.choice(
                [0, 1, 17, 127, 128, 129, seed % 256]
            )
        (folder / "a.bcf").write_bytes(_bgzf_block(bytes(data)) + BGZF_END)
        return folder / "a.bcf"
    data, path = mutated(whole.read_bytes(), chance), folder / ("a.vcf" if form == "vcf" else "a.vcf.gz")
    path.write_bytes(data if form == "vcf" else _bgzf_block(data) + BGZF_END)
    if form == "indexed" and shutil.which("tabix"):
        subprocess.run(["tabix", "-p", "vcf", path], capture_output=True, check=False)
    return path


def read_panel(folder, seed):
    records = [f"1 {at} . A G,T . GT {' '.join(['0|1', '2|0'] * 5)}" for at in (100, 200, 300)]
    path = write_vcf(folder / "panel.vcf", "abcdefghij", records, " ".join(DECLARED[seed % 3 :: 5]))
    path.write_bytes(mutated(path.read_bytes(), random.Random(seed)))
    open_panel(path, None, [], Ledger())


def main(folder, seeds):
    faulthandler.enable()
    head = "rsID chr_name chr_position effect_allele other_allele effect_weight"
    score, read = write_score(folder / "score.txt", head, *WEIGHTS), 0
    for seed in seeds:
        print(seed, flush=True)
        path = damaged_file(folder, seed)
        try:
            if seed % 4 == 3:
                read_panel(folder, seed)
            elif seed % 4:
                read_copies(path, min_info=0.5)
            else:
                genorisk.predict(score, path, min_coverage=0, absent="missing", threads=1)
            read += 1
        except InputError:
            pass
    print(f"read {read}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), range(int(sys.argv[2]), int(sys.argv[3])))
