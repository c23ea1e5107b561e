"""Files written in plain NumPy and text, independent of the code under test. A call of 3 is missing."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

FROZEN = Path(__file__).parent / "frozen"
# Only the pre-selection recipe: for tests that are about something else.
PLAIN = {"pcs": 0, "relatives": "ignore", "method": "lasso", "top": "5,25", "folds": 3}


def read_tsv(path, **options):
    return pl.read_csv(
        path, separator="\t", null_values=["NA", "#NA"], quote_char=None, infer_schema_length=None, **options
    )


@dataclass(frozen=True)
class Plink:
    """calls: (variants, people). bim and fam: arrays of text, a row each."""

    calls: np.ndarray
    bim: np.ndarray
    fam: np.ndarray

    @classmethod
    def read(cls, prefix):
        bim, fam = (np.loadtxt(f"{prefix}.{suffix}", str, ndmin=2).astype(object) for suffix in ("bim", "fam"))
        packed = np.fromfile(f"{prefix}.bed", np.uint8, offset=3).reshape(len(bim), -1)
        codes = (packed[:, :, None] >> np.array([0, 2, 4, 6], np.uint8)) & 3
        return cls(np.array([2, 3, 1, 0], np.uint8)[codes.reshape(len(bim), -1)[:, : len(fam)]], bim, fam)

    @classmethod
    def of(cls, calls, status):
        bim = [[1 + 22 * v // len(calls), f"v{v}", 0, 1000 * (v + 1), "A", "G"] for v in range(len(calls))]
        fam = [[f"s{i:05}", f"s{i:05}", 0, 0, 1 + i % 2, int(value) + 1] for i, value in enumerate(status)]
        return cls(calls.astype(np.uint8), *(np.array(rows, str).astype(object) for rows in (bim, fam)))

    @property
    def status(self):
        return self.fam[:, 5].astype(int) - 1

    def with_status(self, status):
        return replace(self, fam=np.c_[self.fam[:, :5], (np.asarray(status, int) + 1).astype(str)])

    def people(self, chosen):
        return Plink(self.calls[:, chosen], self.bim.copy(), self.fam[chosen].copy())

    def variants(self, chosen):
        return Plink(self.calls[chosen].copy(), self.bim[chosen].copy(), self.fam.copy())

    def swapped(self, chosen):
        """The same genotypes, with the chosen variants' alleles listed the other way round."""
        calls, bim = self.calls.copy(), self.bim.copy()
        calls[chosen] = np.array([2, 1, 0, 3], np.uint8)[calls[chosen]]
        bim[chosen, 4:] = bim[chosen][:, [5, 4]]
        return Plink(calls, bim, self.fam)

    def flipped(self, chosen):
        bim = self.bim.copy()
        bim[chosen, 4:] = np.char.translate(bim[chosen, 4:].astype(str), str.maketrans("ACGT", "TGCA"))
        return Plink(self.calls, bim, self.fam)

    def write(self, prefix):
        codes = np.pad(np.array([3, 2, 0, 1], np.uint8)[self.calls], ((0, 0), (0, -len(self.fam) % 4)))
        packed = codes[:, 0::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6
        Path(f"{prefix}.bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
        for suffix, rows in (("bim", self.bim), ("fam", self.fam)):
            Path(f"{prefix}.{suffix}").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows), "utf-8")
        return Path(prefix)

    def list_people(self, chosen, path):
        path.write_text("".join(f"{fid} {iid}\n" for fid, iid in self.fam[chosen, :2]))
        return path


def filled(calls, members=slice(None)):
    """Floats, with missing calls at the members' mean."""
    values = np.where(calls == 3, np.nan, calls)
    return np.where(calls == 3, np.nanmean(values[:, members], axis=1, keepdims=True), values)


def independent_calls(random, variants, people):
    return random.binomial(2, random.uniform(0.1, 0.9, (variants, 1)), (variants, people)).astype(np.uint8)


def reference_case():
    """The data that `frozen/make.py` gave to other tools: LD, rare and odd variants, gaps and covariates."""
    random = np.random.RandomState(7)  # The legacy generator's stream never changes.
    variants, people = 300, 500
    frequency = np.r_[random.uniform(0.05, 0.95, variants - 30), random.uniform(0.004, 0.03, 30)]
    haplotypes = random.uniform(size=(2, variants, people)) < frequency[:, None]
    for v in range(1, 120):
        if v % 4:
            copied = random.uniform(size=(2, people)) < (0.98, 0.9, 0.6)[v % 4 - 1]
            haplotypes[:, v] = np.where(copied, haplotypes[:, v - 1], haplotypes[:, v])
    haplotypes[1, 200:210, :150] = haplotypes[0, 200:210, :150]
    haplotypes[0, :, 1] = haplotypes[0, :, 0]
    calls = haplotypes.sum(axis=0).astype(np.uint8)
    age, sex = random.normal(50, 10, people).round(1), np.arange(people) % 2
    marker = (calls[150] + random.normal(size=people)).round(2)
    log_odds = 0.04 * (age - 50) + 0.4 * sex + 0.3 * marker + random.normal(0, 0.4, 15) @ calls[:120:8]
    status = random.uniform(size=people) < 1 / (1 + np.exp(0.5 + log_odds.mean() - log_odds))
    calls[-1] = status & (np.arange(people) < 25)
    calls[random.uniform(size=calls.shape) < random.choice([0, 0.01, 0.06], (variants, 1))] = 3
    data = Plink.of(calls, status)
    table = {"FID": data.fam[:, 0].tolist(), "IID": data.fam[:, 1].tolist(), "status": status + 1}
    return data, pl.DataFrame(table | {"age": age, "sex": sex, "marker": marker})


def fixed_weights(data):
    """A model's table of variants: every third of a `Plink`, at its own frequency."""
    bim, calls = data.bim[::3], data.calls[::3]
    return pl.DataFrame(
        {
            "chrom": bim[:, 0].tolist(),
            "pos": bim[:, 3].astype(int),
            "id": bim[:, 1].tolist(),
            "allele": bim[:, 4].tolist(),
            "other": bim[:, 5].tolist(),
            "weight": np.random.RandomState(3).normal(0, 0.2, len(bim)),
            "frequency": filled(calls).mean(axis=1) / 2,
        }
    )


def write_vcf(path, people, records, header=""):
    """`records` are lines with spaces for tabs, from CHROM on; QUAL and FILTER are added."""
    lines = ["##fileformat=VCFv4.2", *header.split()]
    lines.append("\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *people]))
    lines += ["\t".join([*words[:5], ".", ".", *words[5:]]) for words in map(str.split, records)]
    path.write_text("\n".join(lines) + "\n")
    return path


def vcf_records(data, dosages=None):
    """Of a `Plink`, whose first allele becomes ALT."""
    cells = np.array(["0/0", "0|1", "1/1", "./."])[data.calls] if dosages is None else np.char.mod("%.4f", dosages)
    return [
        f"{chrom} {pos} {name} {ref} {alt} . {'GT' if dosages is None else 'DS'} {' '.join(row)}"
        for (chrom, name, _, pos, alt, ref), row in zip(data.bim, cells, strict=True)
    ]


def write_bgen(path, data, dosages=None):
    """With its index, by the bgen library."""
    from bgen import BgenWriter

    dosages = np.where(data.calls == 3, np.nan, data.calls) if dosages is None else dosages
    with BgenWriter(path, len(data.fam), data.fam[:, 1].tolist()) as writer:
        for (chrom, name, _, pos, first, second), d in zip(data.bim, dosages, strict=True):
            probabilities = np.c_[np.maximum(d - 1, 0), 1 - np.abs(d - 1), np.maximum(1 - d, 0)]
            writer.add_variant(name, name, chrom, int(pos), [first, second], probabilities, bit_depth=16)
    return path


def write_score(path, *lines):
    """Lines with spaces for tabs, and _ for an empty cell."""
    path.write_text("".join("\t".join("" if w == "_" else w for w in line.split()) + "\n" for line in lines))
    return path


def read_copies(*paths, **options):
    """What genorisk makes of some files: their `Genotypes`, and (variants, people) with NaN for missing."""
    from genorisk.formats.genotypes.genotype_files import open_genotypes
    from genorisk.genotypes import Dosages
    from genorisk.ledger import Ledger
    from genorisk.options.cohort import Reading

    genotypes = open_genotypes(paths, Ledger(), Reading.of(options))
    return genotypes, Dosages.of(genotypes.read(np.arange(genotypes.n_variants))).copies()


def log_likelihoods(status, log_odds):
    return status * log_odds - np.logaddexp(0, log_odds)


def with_score(model, **changes):
    """A model with some fields of its score replaced."""
    return replace(model, score=replace(model.score, **changes))
