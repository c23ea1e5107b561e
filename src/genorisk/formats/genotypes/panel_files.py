"""One file of phased haplotypes: VCF, BCF or .pgen."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.formats.genotypes.vcf import VcfFile, is_binary
from genorisk.formats.genotypes.vcf_text import site_fields
from genorisk.ledger import Ledger

Site = tuple[str, int, str, str, list[str]]  # Chromosome, position, ID, REF and ALTs, as the file spells them.
# A record's number in the file; its alleles, two for each person and negative if missing; and who is phased.
Record = tuple[int, np.ndarray, np.ndarray]

PGEN_SUFFIXES = (".pgen", ".pvar", ".psam")
_LONG_SKIP = 300  # Records. An index jumps over more than this faster than they can be read.


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # cyvcf2 raises the bare class.
        raise InputError(
            f"Cannot read the panel {path} ({str(error).strip()}). It is cut off, or is not a VCF, BCF or .pgen file."
        ) from None


@dataclass(frozen=True)
class VcfPanel:
    path: Path

    @property
    def files(self) -> list[Path]:
        return [self.path]

    def _open(self) -> Any:
        import cyvcf2

        cyvcf2.cyvcf2.set_htslib_log_level(0)
        # An absolute path cannot be taken for a web address.
        return cyvcf2.VCF(str(self.path.absolute()), lazy=True)

    def n_people(self) -> int:
        """Refuses a file that is cut off."""
        return len(VcfFile(self.path, Ledger()).people)

    def sites(self) -> Iterator[Site]:
        with _reading(self.path):
            if is_binary(self.path):
                for record in self._open():
                    yield record.CHROM, record.POS, record.ID or ".", record.REF, record.ALT
                return
            for chromosome, position, name, ref, alts, *_, fields in site_fields(self.path):
                if fields.partition(":")[0] != "GT":
                    raise self._without_calls(chromosome, position)
                yield chromosome, int(position), name, ref, [] if alts == "." else alts.split(",")

    def _without_calls(self, chromosome: str, position: int | str) -> InputError:
        return InputError(f"The panel {self.path} has no GT at {chromosome}:{position}. Correct it.")

    def records(self, wanted: pl.DataFrame) -> Iterator[Record]:
        """`wanted` has ascending `record` numbers, with their `contig`, `pos` and `rank` at that position."""
        with _reading(self.path):
            indexed = any(Path(f"{self.path}{suffix}").is_file() for suffix in (".csi", ".tbi"))
            vcf, runs = self._open(), [wanted]
            for contig in wanted["contig"].unique():  # Or cyvcf2 would hand on a malformed record, and crash.
                vcf.add_to_header(f"##contig=<ID={contig}>")
            if indexed:
                apart = (pl.col("record").diff() > _LONG_SKIP) | (pl.col("contig") != pl.col("contig").shift())
                runs = wanted.with_columns(run=apart.fill_null(False).cum_sum()).partition_by("run")
            for run in runs:
                numbers = {place[1:]: place[0] for place in run.select("record", "contig", "pos", "rank").iter_rows()}
                place: tuple[Any, ...] = ()
                for record in vcf(f"{run['contig'][0]}:{run['pos'][0]}-{run['pos'][-1]}") if indexed else vcf:
                    here = record.CHROM, record.POS
                    place = (*here, place[2] + 1 if place[:2] == here else 0)
                    if place in numbers:
                        yield numbers.pop(place), *self._calls(record)
                        if not numbers:
                            break
                if numbers:
                    raise InputError(f"The panel {self.path} is at odds with its index. Index it again with bcftools.")

    def _calls(self, record: Any) -> tuple[np.ndarray, np.ndarray]:
        """The alleles, and who is phased. A code is 2 · (allele + 1), plus 1 if phased."""
        codes = record.format("GT", int)
        if codes is None or not codes.size:
            raise self._without_calls(record.CHROM, record.POS)
        return (codes >> 1) - 1, codes[:, -1] & 1 != 0


@dataclass(frozen=True)
class PgenPanel:
    prefix: str

    @property
    def files(self) -> list[Path]:
        pgen, pvar, _ = (Path(self.prefix + suffix) for suffix in PGEN_SUFFIXES)
        return [pgen, pvar if pvar.exists() or not Path(f"{pvar}.zst").exists() else Path(f"{pvar}.zst")]

    @property
    def path(self) -> Path:
        return self.files[0]

    def _pvar(self) -> Any:
        import pgenlib

        return pgenlib.PvarReader(bytes(self.files[1]))

    def _open(self) -> Any:
        import pgenlib

        return pgenlib.PgenReader(bytes(self.path), pvar=self._pvar())

    def n_people(self) -> int:
        with _reading(self.path):
            return self._open().get_raw_sample_ct()

    def sites(self) -> Iterator[Site]:
        with _reading(self.path):
            pvar = self._pvar()
            for number in range(pvar.get_variant_ct()):
                ref, *alts = (pvar.get_allele_code(number, k).decode() for k in range(pvar.get_allele_ct(number)))
                chromosome, name = pvar.get_variant_chrom(number).decode(), pvar.get_variant_id(number).decode()
                yield chromosome, pvar.get_variant_pos(number), name, ref, alts

    def records(self, wanted: pl.DataFrame) -> Iterator[Record]:
        with _reading(self.path), self._open() as reader:
            people = reader.get_raw_sample_ct()
            alleles, phased = np.empty(2 * people, np.int32), np.empty(people, np.uint8)
            for number in wanted["record"]:
                reader.read_alleles_and_phasepresent(number, alleles, phased)
                yield number, alleles.reshape(-1, 2), phased != 0


PanelFile = VcfPanel | PgenPanel


def panel_file(path: Path) -> PanelFile:
    """By its name: a .pgen may be given by any of its files, or by their prefix."""
    name = str(path).removesuffix(".zst")
    if name.endswith(PGEN_SUFFIXES):
        return PgenPanel(name[: -len(".pgen")])
    return PgenPanel(name) if not path.exists() and Path(f"{name}.pgen").exists() else VcfPanel(path)
