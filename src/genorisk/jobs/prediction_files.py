"""The files of `predict`: claimed before the work, and published together after it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from genorisk.errors import InputError
from genorisk.formats.outputs import new_files, new_folder
from genorisk.formats.text import rounded, write_table
from genorisk.jobs.job import running, watch
from genorisk.jobs.prediction_result import PredictResult
from genorisk.options.scoring import PredictOptions
from genorisk.report.prediction_wording import REPORT_TITLE

if TYPE_CHECKING:
    from genorisk.studies.population.population import Comparison

_SCORES, _VARIANTS, _BY_AGE, _REPORT = "", ".variants.tsv", ".by_age.tsv", ".report.html"
# By these, near its start, a file is known for an earlier result.
_MARKS = {
    _SCORES: "FID\tIID\tscore\t",
    _VARIANTS: "chrom\tpos\tid\tallele\tother\tweight\t",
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
        for suffix, table in {_SCORES: result.scores, _VARIANTS: result.variants, _BY_AGE: result.by_age}.items():
            if suffix in self.beside_out and table is not None:
                write_table(table if suffix == _VARIANTS else rounded(table), self.beside_out[suffix])
        if _REPORT in self.beside_out:
            self.beside_out[_REPORT].write_text(result.html(), encoding="utf-8")
        if self.pages:
            from genorisk.report.person import person_pages

            for name, page in person_pages(result.scores, result.by_age, result.overviews, result.population):
                (self.pages / name).write_text(page, encoding="utf-8")
        if self.population and population:
            from genorisk.formats.model.population_file import save_population

            save_population(population.prepared(), self.population)


@contextmanager
def prediction_job(out: Path | None, inputs: Sequence[Path], options: PredictOptions) -> Iterator[PredictionFiles]:
    """Run on the `inputs`, with temporary files that become the results on success."""
    paths = {suffix: out.with_name(out.stem + suffix) if suffix else out for suffix in _MARKS} if out else {}
    unwanted = {_BY_AGE: not options.incidence, _REPORT: options.no_report}
    written = {suffix: path for suffix, path in paths.items() if not unwanted.get(suffix)}
    suffixes = {path: suffix for suffix, path in paths.items()}
    _check_places(list(paths.values()), options)

    def is_ours(path: Path) -> bool:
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
