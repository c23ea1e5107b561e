"""A made-up genome and people's true haplotypes on it, written in each way that other tools write them.

Nothing here uses the code under test. At each locus, a copy has the reference or exactly one `Edit`.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from support import Plink, write_bgen, write_vcf

SPACING = 500
LOCI = ["snp"] * 24 + ["two snps", "insertion", "deletion", "both", "lengths", "mnp", "under", "beside", "complex"] * 2
OTHER_STRAND = str.maketrans("ACGT", "TGCA")
HEADER = "##contig=<ID=1> ##INFO=<ID=END,Number=1,Type=Integer,Description=End>"
HEADER += " ##FORMAT=<ID=GT,Number=1,Type=String,Description=Call>"
DEPTH = " ##FORMAT=<ID=DP,Number=1,Type=Integer,Description=Depth>"


@dataclass(frozen=True)
class Edit:
    """As short and as far left as a VCF can write it."""

    pos: int
    ref: str
    alt: str

    @property
    def is_indel(self):
        return len(self.ref) != len(self.alt)

    @property
    def is_complex(self):
        return self.is_indel and self.ref[0] != self.alt[0]

    @property
    def end(self):
        return self.pos + len(self.ref) - 1

    def base_at(self, position, reference):
        """What a copy with this edit has there; None if it is deleted."""
        if not self.pos <= position <= self.end:
            return reference
        return self.alt[position - self.pos] if position - self.pos < len(self.alt) else None


@dataclass(frozen=True)
class Locus:
    """`copies` (people, 2) is 0 for the reference, and else the number of an edit."""

    edits: list[Edit]
    copies: np.ndarray


class World:
    def __init__(self, seed, n_people=5):
        self.random = random = np.random.default_rng(seed)
        self.people = [f"p{number}" for number in range(n_people)]
        self._bases = ["N", *random.choice(list("ACGT"), SPACING * (len(LOCI) + 1))]
        drawn = [self._edits(kind, SPACING * (number + 1)) for number, kind in enumerate(random.permutation(LOCI))]
        self.genome = "".join(self._bases)  # Indexed by position.
        self.loci = [Locus(edits, random.integers(0, len(edits) + 1, (n_people, 2))) for edits in drawn]
        self.names = {edit: f"rs{number}" for number, edit in enumerate(edit for edits in drawn for edit in edits)}

    def _edits(self, kind, at):
        a, b, c, d = self.random.permutation(list("ACGT")).tolist()
        unit = [b, b + c, b + c + c][self.random.integers(3)]
        text = a + unit * 4 + d if kind in ("insertion", "deletion", "both", "lengths") else a + b + c + d + a
        self._bases[at : at + len(text)] = text
        insertion, deletion = Edit(at, a, a + unit), Edit(at, a + unit, a)
        return {
            "snp": [Edit(at, a, b)],
            "two snps": [Edit(at, a, b), Edit(at, a, c)],
            "insertion": [insertion],
            "deletion": [deletion],
            "both": [insertion, deletion],
            "lengths": [deletion, Edit(at, a + unit * 2, a)],
            "mnp": [Edit(at, a + b + c, d + b + a), Edit(at, a, d)],
            "under": [Edit(at, a + b + c + d, a), Edit(at + 2, c, a)],
            "beside": [Edit(at, a, c), Edit(at, a, a + d)],
            "complex": [Edit(at, a + b + c, d + d), Edit(at + 1, b, a)],
        }[kind]

    def truth(self, locus, edit, counts_ref):
        """Each person's copies of one of an edit's alleles."""

        def has(carried):
            if edit.is_complex:
                return carried is None if counts_ref else carried == edit
            if edit.is_indel:
                return (carried is None or not carried.is_indel) if counts_ref else carried == edit
            span = range(edit.pos, edit.end + 1)
            bases = [carried.base_at(at, self.genome[at]) if carried else self.genome[at] for at in span]
            return bases == list(edit.ref if counts_ref else edit.alt)

        return np.array([has(carried) for carried in [None, *locus.edits]])[locus.copies].sum(axis=1)

    def padded(self, edit, first=None, last=None):
        first = edit.pos - self.random.integers(3) if first is None else first
        last = edit.end + self.random.integers(3) if last is None else last
        left, right = self.genome[first : edit.pos], self.genome[edit.end + 1 : last + 1]
        return Edit(int(first), left + edit.ref + right, left + edit.alt + right)

    def shifted(self, edit):
        """The same indel, some way along its repeat."""
        if not edit.is_indel or edit.is_complex:
            return edit
        at, sequence = edit.pos, max(edit.ref, edit.alt, key=len)[1:]
        deleted = len(edit.ref) - 1
        while self.genome[at + 1 + deleted] == sequence[0] and self.random.random() < 0.8:
            at, sequence = at + 1, sequence[1:] + sequence[0]
        anchor = self.genome[at]
        return Edit(at, anchor + sequence, anchor) if deleted else Edit(at, anchor, anchor + sequence)

    def records(self, spelling, aligned=False):
        """Tuples of position, ID, REF, ALTs and calls (people, 2). `aligned` if the reader will have the genome."""
        records = []
        for locus in self.loci:
            edits, copies = locus.edits, locus.copies
            if spelling == "joined":
                first, last = min(edit.pos for edit in edits), max(edit.end for edit in edits)
                alts = [self.padded(edit, first, last).alt for edit in edits]
                records.append((first, self.names[edits[0]], self.genome[first : last + 1], alts, copies))
                continue
            for number, edit in enumerate(edits, 1):
                spelt, calls, star = edit, (copies == number).astype(int), []
                if spelling == "padded":
                    spelt = self.padded(edit)
                elif spelling == "shifted" and (aligned or len(edits) == 1):
                    spelt = self.shifted(edit)
                elif spelling == "starred" and edits[0].pos < edit.pos and not edits[0].is_complex:
                    calls, star = np.where(copies == 1, 2, calls), ["*"]
                records.append((spelt.pos, self.names[edit], spelt.ref, [spelt.alt, *star], calls))
        return sorted(records, key=lambda record: record[0])

    def write_fasta(self, path, width=60):
        text = self.genome[1:]
        text = text[:3000].lower() + text[3000:]
        path.write_text(">chr1 made up\n" + "".join(text[at : at + width] + "\n" for at in range(0, len(text), width)))
        return path

    def write_sites(self, path):
        lines = [f"1\t{edit.pos}\t.\t{edit.ref}\t{edit.alt}\n" for edit in self.names]
        path.write_text("#CHROM\tPOS\tID\tREF\tALT\n" + "".join(lines))
        return path

    def write(self, layout, records, folder):
        """The files of a layout, and the options that they need."""
        if layout in ("bed", "bgen", "pgen"):
            return [self._write_split(layout, records, folder)], {}
        if layout in ("vcf", "merged"):
            cell = "./." if layout == "merged" else "0/0"
            lines = [_line(r, [f"{a}/{b}" if a or b else cell for a, b in r[4]]) for r in records if r[4].any()]
            options = {"absent": "reference"} if layout == "merged" else {}
            return [write_vcf(folder / "all.vcf", self.people, lines, HEADER)], options
        files = []
        for person, name in enumerate(self.people):
            own = [(*record[:4], record[4][person]) for record in records if record[4][person].any()]
            if layout == "gvcf":
                own = [(pos, name, ref, [*alts, "<NON_REF>"], call) for pos, name, ref, alts, call in own]
            lines = [(record[0], _line(record, ["{}/{}".format(*record[4])])) for record in own]
            if layout != "carried":
                lines += self._reference_lines(own, blocks=layout == "gvcf")
            lines = [line for _, line in sorted(lines)]
            files.append(write_vcf(folder / f"{name}.vcf", [name], lines, HEADER + DEPTH))
        return files, {"absent": "reference"} if layout == "carried" else {}

    def _reference_lines(self, own, blocks):
        """For the bases that none of a person's records has."""
        taken = np.zeros(len(self.genome) + 1, bool)
        taken[[0, -1]] = True
        for pos, _, ref, *_ in own:
            taken[pos : pos + len(ref)] = True
        if not blocks:
            near = [at for locus in self.loci for at in range(locus.edits[0].pos - 1, locus.edits[0].pos + 8)]
            return [(at, f"1 {at} . {self.genome[at]} . . GT 0/0") for at in near if not taken[at]]
        edges = np.flatnonzero(np.diff(taken) | (self.random.random(len(self.genome)) < 0.005)) + 1
        return [
            (first, f"1 {first} . {self.genome[first]} <NON_REF> END={stop - 1} GT 0/0")
            for first, stop in pairwise(edges)
            if not taken[first]
        ]

    def _write_split(self, layout, records, folder):
        rows = [(r, number, alt) for r in records for number, alt in enumerate(r[3], 1)]
        calls = np.array([(record[4] == number).sum(axis=1) for record, number, _ in rows])
        bim = np.array([["1", r[1], "0", str(r[0]), alt, r[2]] for r, _, alt in rows], object)
        data = Plink(calls.astype(np.uint8), bim, np.array([[p, p, "0", "0", "0", "1"] for p in self.people], object))
        if layout == "pgen":
            from pgenlib import PgenWriter

            with PgenWriter(bytes(folder / "all.pgen"), len(self.people), len(rows), nonref_flags=False) as writer:
                writer.append_biallelic_batch(calls.astype(np.int8))
            lines = ["\t".join(row) + "\n" for row in bim[:, [0, 3, 1, 5, 4]]]
            (folder / "all.pvar").write_text("#CHROM\tPOS\tID\tREF\tALT\n" + "".join(lines))
            (folder / "all.psam").write_text("\n".join(["#IID", *self.people, ""]))
            return folder / "all.pgen"
        data = data.swapped(self.random.random(len(rows)) < 0.5)
        return write_bgen(folder / "all.bgen", data) if layout == "bgen" else data.write(folder / "all")


def _line(record, cells):
    return f"1 {record[0]} {record[1]} {record[2]} {','.join(record[3])} . GT {' '.join(cells)}"
