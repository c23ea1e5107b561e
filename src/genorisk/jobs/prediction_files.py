"""The files of `predict`: claimed before the work, and published together after it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from genorisk.errors import InputError
from genorisk.formats.outputs import new_files, new_folder, starts_with
from genorisk.formats.text import rounded, write_rows, write_table
from genorisk.jobs.job import running, watch
from genorisk.jobs.prediction_result import PredictResult
from genorisk.options.scoring import PredictOptions
from genorisk.report.prediction_wording import REPORT_TITLE

if TYPE_CHECKING:
    from genorisk.studies.population.population import Comparison

_SCORES, _VARIANTS, _MODELS, _BY_AGE, _REPORT = "", ".variants.tsv", ".models.tsv", ".by_age.tsv", ".report.html"
_CELLS_AT_ONCE = 1 << 22
_WRITER = {"written_by": "genorisk predict"}
# By these, near its start, a file is known for an earlier result.
_MARKS = {
    _SCORES: "FID\tIID\tscore\t",
    _VARIANTS: "chrom\tpos\tid\tallele\tother\tweight\t",
    _MODELS: "model\ttrait\tfile\tscored\t",
    _BY_AGE: "FID\tIID\tage\trisk\tpopulation_risk",
    _REPORT: f"<title>{REPORT_TITLE}</title>",
}


@dataclass(frozen=True)
class PredictionFiles:
    """Temporary places for whatever is to be written. `beside_out` are by the end of their names."""

    beside_out: dict[str, Path]
    pages: Path | None
    population: Path | None

    def write(self, result: PredictResult, population: "Comparison | None") -> None:
        places = self.beside_out
        if _SCORES in places:
            table = result.scores if result.wide is None else result.wide
            if result.out and _is_parquet(result.out):
                with places[_SCORES].open("wb") as file:
                    table.write_parquet(file, metadata=_WRITER)
            else:
                _write_rounded(table, places[_SCORES])
            if result.variants.width:
                write_table(result.variants, places[_VARIANTS])
            if len(result.models) > 1:
                _write_rounded(result.models, places[_MODELS])
        if _BY_AGE in places and result.by_age is not None:
            _write_rounded(result.by_age, places[_BY_AGE])
        if _REPORT in self.beside_out:
            self.beside_out[_REPORT].write_text(result.html(), encoding="utf-8")
        if self.pages:
            from genorisk.report.person import person_pages

            for name, page in person_pages(result.scores, result.by_age, result.overviews, result.population):
                (self.pages / name).write_text(page, encoding="utf-8")
        if self.population and population:
            from genorisk.formats.model.population_file import save_population

            save_population(population.prepared(), self.population)


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def _write_rounded(table: pl.DataFrame, path: Path) -> None:
    """A part at a time, since a thousand scores of a biobank cannot be held twice."""
    with path.open("wb") as file:
        for number, part in enumerate(table.iter_slices(max(_CELLS_AT_ONCE // table.width, 1))):
            write_rows(rounded(part), file, header=not number)


def _is_earlier_scores(path: Path) -> bool:
    """A wide table's columns go by any name, so it is known by the table of scores beside it."""
    if starts_with(path, "PAR1"):
        try:
            with path.open("rb") as file:
                return _WRITER.items() <= pl.read_parquet_metadata(file).items()
        except pl.exceptions.PolarsError:
            return False
    beside = [(path.with_name(path.stem + suffix), _MARKS[suffix]) for suffix in (_MODELS, _VARIANTS)]
    is_wide = starts_with(path, "FID\tIID\t") and any(starts_with(*other) for other in beside)
    return is_wide or starts_with(path, _MARKS[_SCORES])


@contextmanager
def prediction_job(out: Path | None, inputs: Sequence[Path], options: PredictOptions) -> Iterator[PredictionFiles]:
    """Run on the `inputs`, with temporary files that become the results on success."""
    paths = {suffix: out.with_name(out.stem + suffix) if suffix else out for suffix in _MARKS} if out else {}
    unwanted = {_BY_AGE: not options.incidence, _REPORT: options.no_report}
    written = {suffix: path for suffix, path in paths.items() if not unwanted.get(suffix)}
    suffixes = {path: suffix for suffix, path in paths.items()}
    _check_places(list(paths.values()), options)

    def is_ours(path: Path) -> bool:
        if suffixes[path] == _SCORES:
            return _is_earlier_scores(path)
        with path.open("rb") as file:
            start, mark = file.read(1024), _MARKS[suffixes[path]].encode()
        return mark in start if suffixes[path] == _REPORT else start.startswith(mark)

    with running(options), ExitStack() as stack:
        temporary, saved = [], None
        if written:
            temporary = stack.enter_context(new_files(list(written.values()), options.force, inputs, is_ours))
        pages = options.pages and stack.enter_context(new_folder(options.pages, "predict", options.force, inputs))
        if options.save_population:
            from genorisk.formats.model.population_file import is_population

            (saved,) = stack.enter_context(new_files([options.save_population], options.force, inputs, is_population))
        with watch(inputs).unchanged():
            yield PredictionFiles(dict(zip(written, temporary, strict=True)), pages, saved)
    # What an earlier run left beside them would pass for part of these results.
    for suffix, path in paths.items():
        if options.force and suffix not in written and path.is_file() and is_ours(path):
            path.unlink()


def _check_places(beside_out: list[Path], options: PredictOptions) -> None:
    files = [path.resolve() for path in (*beside_out, options.save_population) if path]
    if options.save_population and not options.population:
        raise InputError("--save-population saves the population that --population names. Give that too.")
    if len(set(files)) < len(files):
        raise InputError("--save-population names a file that --out needs. Choose another.")
    if options.pages and any(file.is_relative_to(options.pages.resolve()) for file in files):
        raise InputError(f"--pages needs a folder of its own, such as {options.pages / 'pages'}.")
