"""adelie's genome-wide Cox lasso on genorisk's folds: `python cox_adelie.py PREFIX PREDICTIONS_TSV LOWEST_Z`.

adelie needs an environment of its own, with bed-reader. Each fold and then the whole training set follows one path, at
genorisk's spacing of λ and no further than genorisk's own went. Prints the seconds spent on reading and on each path.
"""

import csv
import sys
import tempfile
import time
from pathlib import Path

import adelie
import numpy as np
from bed_reader import open_bed

prefix, lowest_z = sys.argv[1], float(sys.argv[3])
with Path(sys.argv[2]).open() as file:
    rows = [row for row in csv.DictReader(file, delimiter="\t") if row["split"] == "train"]
entry, end, status, fold = (
    np.array([float(row[name]) for row in rows]) for name in ("entry", "time", "status", "fold")
)
event = (status == 1).astype(np.float64)

with tempfile.TemporaryDirectory() as folder, open_bed(f"{prefix}.bed") as bed:
    start = time.perf_counter()
    places = {name: place for place, name in enumerate(bed.iid)}
    calls = bed.read(np.s_[[places[row["IID"]] for row in rows], :], dtype="int8")
    store = adelie.io.snp_unphased(f"{folder}/calls.snpdat")
    store.write(calls, n_threads=2)
    del calls
    store.read()
    matrix = adelie.matrix.standardize(adelie.matrix.snp_unphased(store, n_threads=2), n_threads=2)
    print(f"read {time.perf_counter() - start:.1f}")
    lambdas = np.geomspace(5, lowest_z, int(np.log(lowest_z / 5) / np.log(0.9)) + 2) * event.sum() ** 0.5 / len(rows)
    for left_out in (*np.unique(fold), 0):
        start, weights = time.perf_counter(), (fold != left_out) / (fold != left_out).sum()
        cox = adelie.glm.cox(entry, end, event, weights=weights, tie_method="breslow")
        path = adelie.grpnet(
            matrix, cox, lmda_path=lambdas, intercept=False, n_threads=2, progress_bar=False, early_exit=False
        )
        print(f"path {time.perf_counter() - start:.1f} with {path.betas[-1].nnz} variants")
