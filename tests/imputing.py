"""What the tests of imputation and validation share."""

import gzip
from pathlib import Path

import numpy as np

# Two chromosomes with strong LD, and a disease that their variants predict well.
POPULATION = {"variants": 1500, "chromosomes": 2, "founders": 12, "causal": 12, "heritability": 0.5, "covariates": 2}


def vcf_lines(path):
    """The header, and each record's fields."""
    lines = (gzip.open if Path(path).suffix == ".gz" else open)(path, "rt").read().splitlines()
    return [line for line in lines if line[0] == "#"], [line.split("\t") for line in lines if line[0] != "#"]


def write_vcf(path, header, records):
    path.write_text("".join(f"{line}\n" for line in [*header, *map("\t".join, records)]))
    return path


def dosages(path):
    """DS (variants, people), with NaN for missing."""
    cells = [[cell.split(":")[1] for cell in record[9:]] for record in vcf_lines(path)[1]]
    return np.array([["nan" if cell == "." else cell for cell in row] for row in cells], float)


def squared_correlations(first, second):
    first, second = (values - values.mean(axis=1, keepdims=True) for values in (first, second))
    return (first * second).sum(axis=1) ** 2 / np.maximum((first**2).sum(axis=1) * (second**2).sum(axis=1), 1e-12)
