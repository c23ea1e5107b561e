"""Has bcftools split and left-align the spellings of tests/haplotypes.py. Run with tests/ on the PYTHONPATH."""

import subprocess
import tempfile
from pathlib import Path

from haplotypes import World

from support import FROZEN

for spelling in ("joined", "padded", "shifted"):
    with tempfile.TemporaryDirectory() as scratch:
        folder, world = Path(scratch), World(1, n_people=12)
        [path], _ = world.write("vcf", world.records(spelling, aligned=True), folder)
        genome = world.write_fasta(folder / "genome.fa")
        genome.write_text(genome.read_text().replace(">chr1", ">1").upper())
        out = FROZEN / f"normalised/{spelling}.vcf.gz"
        out.parent.mkdir(exist_ok=True)
        arguments = ["--no-version", "--multiallelics", "-any", "--fasta-ref", genome, "-Oz", "-o", out, path]
        subprocess.run(["bcftools", "norm", *arguments], check=True)
