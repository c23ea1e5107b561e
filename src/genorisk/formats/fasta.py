"""A genome's sequence, from a FASTA file."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from genorisk.errors import InputError, naming_full_disk
from genorisk.formats.genotypes.scratch import ScratchFolder, scratch_home
from genorisk.formats.text import read_lines, read_pieces
from genorisk.formats.variant_names import physical_name

_NAME = re.compile(rb">(\S*)[^\n]*\n")
_BASES = pl.Series("base", [chr(code).upper() if chr(code) in "ACGTacgt" else None for code in range(256)])

Layout = tuple[int, int, int, int]  # As in a .fai: length, offset, and the bases and the bytes of a line.


def is_fasta(path: Path) -> bool:
    return next(read_pieces(path, 1), b"") == b">"


class Fasta:
    """A `Genome`. A plain file with a .fai is read in place. Any other is first unpacked into the scratch folder."""

    def __init__(self, path: Path, scratch: Path | None = None) -> None:
        self.name, index = path.name, Path(f"{path}.fai")
        with path.open("rb") as file:
            plain = file.read(1) == b">"
        if plain and index.is_file():
            self._layouts = _read_index(index, path)
        else:
            self._folder = ScratchFolder(scratch_home(scratch))
            unpacked = Path(self._folder.name, "genome")
            with naming_full_disk(unpacked.parent, "--scratch"):
                path, self._layouts = unpacked, _unpack(path, unpacked)
        self._text = np.asarray(np.memmap(path, np.uint8, "r"))

    def sequence(self, chromosome: str, start: int, length: int) -> str:
        size, offset, bases, width = self._layouts.get(chromosome, (0, 0, 1, 1))
        if not 1 <= start <= size:
            return ""
        first, last = (offset + at // bases * width + at % bases for at in (start - 1, min(start - 1 + length, size)))
        return self._text[first:last].tobytes().translate(None, b"\r\n").decode("latin-1").upper()

    def bases(self, chromosome: str, positions: np.ndarray) -> pl.Series:
        size, offset, bases, width = self._layouts.get(chromosome, (0, 0, 1, 1))
        inside, codes = (positions >= 1) & (positions <= size), np.zeros(len(positions), np.uint8)
        line, column = np.divmod(positions[inside] - 1, bases)
        codes[inside] = self._text[offset + line * width + column]
        return _BASES.gather(codes)


def _read_index(index: Path, path: Path) -> dict[str, Layout]:
    layouts = {}
    with path.open("rb") as file:
        for line in read_lines(index):
            name, *numbers = line.decode(errors="replace").split()[:5] or [""]
            fits = len(numbers) == 4 and all(number.isdigit() for number in numbers)
            if fits:
                size, offset, bases, width = map(int, numbers)
                if not size:
                    continue
                # Each sequence starts on a new line, and ends one.
                file.seek(max(offset - 1, 0))
                fits = file.read(1) == b"\n" and 0 < bases <= width
                file.seek(offset + (size - 1) // max(bases, 1) * width + (size - 1) % max(bases, 1))
                fits &= re.fullmatch(rb"[A-Za-z][\r\n]?", file.read(2)) is not None
            if not fits:
                raise InputError(f"{index} is not the index of {path}. Remove it, or run: samtools faidx {path}")
            layouts[physical_name(name)] = size, offset, bases, width
    return layouts


def _unpack(path: Path, out: Path) -> dict[str, Layout]:
    """Write the bases alone, one sequence after another."""
    starts, rest = [], b""
    with out.open("wb") as file:
        for piece in read_pieces(path, 1 << 24):
            text, rest = rest + piece, b""
            if (last := text.rfind(b">")) > text.rfind(b"\n"):  # A name that the next piece ends.
                text, rest = text[:last], text[last:]
            for number, part in enumerate(_NAME.split(text) if b">" in text else [text]):
                if number % 2:
                    starts.append((physical_name(part.decode(errors="replace")), file.tell()))
                else:
                    file.write(part.translate(None, b"\r\n \t"))
        ends = [*(start for _, start in starts[1:]), file.tell()]
    if not ends[-1]:
        raise InputError(f"{path} holds no sequence. Give --ref-alleles the genome's FASTA file.")
    return {name: (end - at, at, end - at + 1, end - at + 1) for (name, at), end in zip(starts, ends, strict=True)}
