"""Freeze pgscatalog-calc's adjustment of a score, on the components that genorisk finds.

Run from `tests`, with the Python of an environment that has pgscatalog-calc:

    python -m frozen.make_population OTHER_PYTHON [FOLDER_OF_1000_GENOMES_AND_HAPMAP3]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from genorisk.formats.genotypes.genotype_files import open_genotypes
from genorisk.ledger import Ledger
from genorisk.studies.population.population import Comparison, People

from support import Plink, filled
from support_population import World, hapmap_score

ADJUST = """
import sys
import pandas as pd
from pgscatalog.calc.lib._ancestry.tools import pgs_adjust
reference, target = (pd.read_csv(name).assign(group="all") for name in sys.argv[1:3])
n_pcs = sum(name.startswith("PC") for name in reference)
found = pgs_adjust(reference, target, ["score"], "group", "group", ["mean", "mean+var"], n_pcs=n_pcs)[1]
found = found[["Z_norm1|score", "Z_norm2|score"]].set_axis(["Z_norm1", "Z_norm2"], axis=1)
found.round(3).to_csv(sys.argv[3], sep="\\t", index=False)
"""


def freeze(name, prefixes, rows, weight, folder):
    """`rows` are the population's. The sums are made here, and not by genorisk."""
    population, target = (open_genotypes([prefix], Ledger()) for prefix in prefixes)
    found = Comparison.of(People("", population, None), target, np.ones(target.n_people, bool), None, Ledger())
    (view,) = found.views
    theirs, ours = (Plink.read(prefix) for prefix in prefixes)
    row_of = {name: row for row, name in enumerate(ours.bim[:, 1])}
    ours = ours.variants([row_of[name] for name in theirs.bim[:, 1]])
    ours = ours.swapped(ours.bim[:, 4] != theirs.bim[:, 4])
    tables = [
        ((weight @ filled(theirs.calls[rows]))[view.members.people], view.members.components),
        (weight @ filled(ours.calls[rows]), view.placed.components),
    ]
    for file, (score, components) in zip(("reference.csv", "target.csv"), tables, strict=True):
        columns = {f"PC{number}": column for number, column in enumerate(components.T, 1)}
        pl.DataFrame({"score": score, **columns}).write_csv(folder / file)
    out = Path(__file__).with_name(name)
    subprocess.run([sys.argv[1], "-c", ADJUST, folder / "reference.csv", folder / "target.csv", out], check=True)


with tempfile.TemporaryDirectory() as temporary:
    folder, world = Path(temporary), World.draw()
    prefixes = [world.population()[0].write(folder / "population"), world.targets().write(folder / "targets")]
    freeze("pgscatalog_calc.tsv", prefixes, world.rows, world.weight, folder)
    public = Path(sys.argv[2]) if len(sys.argv) > 2 else None
    if public:
        prefixes = [public / "1kg_grch37", public / "hapmap3_build36"]
        freeze("pgscatalog_calc_hapmap3.tsv", prefixes, *hapmap_score(public)[1:], folder)
