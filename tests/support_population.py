"""Three ancestries with known frequencies, people of any mixture of them, and a score that differs between them."""

from dataclasses import dataclass

import numpy as np

from support import Plink, write_score

GROUPS = ["north", "south", "east"]
N_VARIANTS, N_SCORED = 4000, 400


@dataclass(frozen=True)
class World:
    """frequency: (variants, ancestries). The last ancestry is in no population."""

    frequency: np.ndarray
    rows: np.ndarray
    weight: np.ndarray

    @classmethod
    def draw(cls):
        random = np.random.default_rng(5)
        origin, fst = random.uniform(0.15, 0.85, (N_VARIANTS, 1)), np.array([0.03, 0.25, 0.1, 0.1])
        frequency = random.beta(origin * (1 - fst) / fst, (1 - origin) * (1 - fst) / fst)
        rows = np.arange(N_SCORED) * (N_VARIANTS // N_SCORED)
        weight = random.normal(size=N_SCORED) + 0.3 * np.sign(frequency[rows, 1] - frequency[rows, 0])
        return cls(frequency, rows, weight.round(4))

    def people(self, mixtures, each, seed):
        """So many of each mixture, which is a share for every ancestry."""
        frequency = (self.frequency @ np.array(mixtures, float).T).repeat(each, axis=1)
        calls = np.random.default_rng(seed).binomial(2, frequency)
        data = Plink.of(calls, np.zeros(calls.shape[1]))
        data.bim[:, 1] = [f"rs{number}" for number in range(1, N_VARIANTS + 1)]
        data.fam[:, 0] = data.fam[:, 1] = [f"d{seed}n{number:04}" for number in range(len(data.fam))]
        return data

    def population(self):
        return self.people(np.eye(4)[:3], 300, seed=1), np.repeat(GROUPS, 300)

    def targets(self):
        """Each group, half north and half south, and the ancestry that no population has."""
        return self.people([*np.eye(4)[:3], [0.5, 0.5, 0, 0], [0, 0, 0, 1]], 200, seed=2)

    def write_score(self, path, kept=slice(None)):
        bim = self.people([[1, 0, 0, 0]], 1, seed=0).bim
        lines = [
            f"{bim[row, 1]} {bim[row, 0]} {bim[row, 3]} A G {weight}"
            for row, weight in zip(self.rows[kept], self.weight[kept], strict=True)
        ]
        return write_score(path, "rsID chr_name chr_position effect_allele other_allele effect_weight", *lines)


def hapmap_score(folder):
    """The lines of a score that differs between continents, its rows in 1000 Genomes, and its weights."""
    data, random = Plink.read(folder / "1kg_grch37"), np.random.default_rng(3)
    labels = dict(line.split()[:2] for line in (folder / "1kg_populations.tsv").read_text().splitlines())
    groups = np.array([labels.get(person, "") for person in data.fam[:, 1]])
    rows = np.sort(random.choice(len(data.bim), 1000, replace=False))
    # No person of HapMap3 is in either group, so the weights owe nothing to a target's own genotypes.
    contrast = data.calls[rows][:, groups == "CHS"].mean(axis=1) - data.calls[rows][:, groups == "FIN"].mean(axis=1)
    weight = (random.normal(size=len(rows)) + 0.3 * np.sign(contrast)).round(4)
    lines = [f"{v[1]} {v[0]} {v[3]} {v[4]} {v[5]} {w}" for v, w in zip(data.bim[rows], weight, strict=True)]
    return ["rsID chr_name chr_position effect_allele other_allele effect_weight", *lines], rows, weight
