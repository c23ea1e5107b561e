"""Any number of models and published scores: found in folders and by patterns, and read a batch at a time."""

import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from genorisk.errors import InputError, examples
from genorisk.formats.chain import Chain
from genorisk.formats.model import model_file
from genorisk.formats.outputs import MANIFEST
from genorisk.formats.scores.score_files import read_scores
from genorisk.ledger import Ledger
from genorisk.model import RiskModel, Score
from genorisk.options.in_memory import InMemory
from genorisk.options.scoring import Matching, Targeting
from genorisk.runtime import parallel

Given = RiskModel | Path
_NOT_SCORES = (".md5", ".tbi", ".yaml", ".json", ".html", ".log", ".md")  # What downloads keep beside the scores.
_BYTES_AT_ONCE = 12 << 20  # Of files read side by side, for each thread: about half a million compressed variants.
_MOST_NAMED = 3
MOST_DESCRIBED = 10  # With more scores than this, what concerns just one of them is left to a table.


def stands_for_many(path: Path) -> bool:
    """Whether it is a pattern, or a folder that is not one model's."""
    if isinstance(path, InMemory):
        return False
    if path.is_dir():
        return not (path / model_file.FILE_NAME).exists()
    return not path.exists() and any(mark in str(path) for mark in "*?[")


def files_in(path: Path) -> list[Path]:
    """The scores and models of a folder or a pattern, by name. Of genorisk's own results, only the models."""
    if path.is_dir():
        is_results = (path / MANIFEST).exists() or (path / "metrics.json").exists()
        found = [item for item in path.iterdir() if not item.name.startswith(".") and (item.is_dir() or not is_results)]
    else:
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207  It may be absolute.
    files = [model_file.model_path(item) for item in sorted(found) if item.suffix.lower() not in _NOT_SCORES]
    files = [file for file in files if file.is_file() or file.is_symlink()]
    if not files and path.is_dir():
        raise InputError(
            f"{path} holds no {model_file.FILE_NAME} and no score file. Name the folder that train wrote; or, for "
            f"scores in folders within it, a quoted pattern such as '{path / '**' / '*.txt.gz'}'."
        )
    if not files:
        raise InputError(f"No model or score file matches {path}. Check the pattern, and the folder it starts from.")
    return files


@dataclass(frozen=True)
class _Read:
    """What one file gave, or why it gave nothing."""

    models: list[tuple[str, RiskModel]]
    ledger: Ledger
    error: InputError | None = None


@dataclass
class Shelf:
    """The `given` models and files, on the build that `--chain` leads to.

    unusable: the cause for each file or score that was set aside, in the order they were met.
    files: where each score that was read came from. ledgers: what was said in reading each file, by its first score.
    """

    given: Sequence[Given]
    options: Matching
    unusable: dict[str, InputError] = field(default_factory=dict)
    files: dict[str, Path | None] = field(default_factory=dict)
    ledgers: dict[str, Ledger] = field(default_factory=dict)

    def batches(self, most_variants: float = float("inf")) -> Iterator[dict[str, RiskModel]]:
        """By name, in order. A batch ends with the file that takes it past `most_variants`."""
        if not self.given:
            raise InputError("No model or score was given.")
        batch: dict[str, RiskModel] = {}
        size = 0
        for number, read in self._reading():
            item = self.given[number]
            if read.error:
                if isinstance(item, Path) and not isinstance(item, InMemory) and not os.path.lexists(item):
                    raise read.error  # A name that was mistyped is the user's to mend before anything is scored.
                self.unusable[str(item)] = read.error
                continue
            for name, model in read.models:
                self._enter(name, item)
                batch[name], size = model, size + model.n_variants
            self.ledgers[read.models[0][0]] = read.ledger
            if size >= most_variants:
                yield batch
                batch, size = {}, 0
        if batch:
            yield batch

    def set_aside(self, name: str, error: InputError) -> None:
        self.unusable[name] = error.with_traceback(None)

    def require_any(self) -> None:
        """Stop if nothing is left."""
        if any(name not in self.unusable for name in self.files):
            return
        (name, error), *others = self.unusable.items()
        if not others:
            raise error
        raise InputError(f"None of the {len(self.unusable):,} scores can be used. The first is {name}: {error}")

    def causes(self) -> dict[str, str]:
        """For results that may be shared: files go by their names alone."""
        causes = {}
        for name, error in self.unusable.items():
            path = self.files.get(name, Path(name))
            cause = str(error).replace(str(path), path.name) if path else str(error)
            causes[name if name in self.files or not path else path.name] = cause
        return causes

    def tell(self, ledger: Ledger, listed_in: str | None = None) -> None:
        """What was said in reading, and what was set aside: in full, unless it is all `listed_in` some table."""
        causes = self.causes()
        if listed_in is None or len(self.ledgers) <= MOST_DESCRIBED:
            for said in self.ledgers.values():
                ledger.extend(said)
        elif doubtful := [name for name, said in self.ledgers.items() if said.cautions]:
            ledger.caution(f"Scores with cautions of their own: {len(doubtful):,}. {listed_in} has their remarks.")
        if listed_in is None or len(causes) <= _MOST_NAMED:
            for name, cause in causes.items():
                ledger.caution(f"{name} was left out. {cause}")
        else:
            ledger.caution(f"{len(causes):,} scores were left out: {examples(causes)}. {listed_in} gives each cause.")

    def _enter(self, name: str, item: Given) -> None:
        path = item if isinstance(item, Path) else None
        if name in self.files:
            earlier = self.files[name]
            both = f", in {earlier.name} and {path.name}" if earlier and path else ""
            raise InputError(f"Two of the scores are named {name!r}{both}. Give each once, or use separate runs.")
        self.files[name] = path

    def _reading(self) -> Iterator[tuple[int, _Read]]:
        """Small files are read side by side, but never so many large ones that they would fill the memory."""
        chain = Chain(self.options.chain) if self.options.chain else None
        numbers: list[int] = []
        size = 0
        for number, item in enumerate(self.given):
            numbers.append(number)
            size += item.stat().st_size if isinstance(item, Path) and item.is_file() else 0
            if size > _BYTES_AT_ONCE * min(parallel.thread_count(), 4) or number == len(self.given) - 1:
                yield from zip(numbers, list(parallel.imap(lambda n: self._read(n, chain), numbers)), strict=True)
                numbers, size = [], 0

    def _read(self, number: int, chain: Chain | None) -> _Read:
        item, ledger = self.given[number], Ledger()
        try:
            if not isinstance(item, Path):
                models = [(f"model {number + 1}", item)]
            elif model_file.is_model(item):
                name = item.resolve().parent.name if item.name == model_file.FILE_NAME else item.stem
                models = [(name, model_file.load_model(item))]
            else:
                scores = read_scores(item, ledger, self.options.columns)
                models = [(score.name, RiskModel.published(score)) for score in scores]
        except InputError as error:
            return _Read([], ledger, InputError(str(error)))
        return _Read([(name, self._adapted(name, model, chain, ledger)) for name, model in models], ledger)

    def _adapted(self, name: str, model: RiskModel, chain: Chain | None, ledger: Ledger) -> RiskModel:
        score = _lifted(name, model.score, chain, ledger) if chain else model.score
        if isinstance(self.options, Targeting) and self.options.no_ancestry:
            score = replace(score, axes=None)
        return replace(model, score=score)


def _lifted(name: str, score: Score, chain: Chain, ledger: Ledger) -> Score:
    lifted = replace(
        score,
        variants=chain.lift(score.variants),
        build=None,
        anchors=None if score.anchors is None else chain.lift(score.anchors),
        axes=score.axes and replace(score.axes, variants=chain.lift(score.axes.variants)),
        windows=score.windows and replace(score.windows, neighbours=chain.lift(score.windows.neighbours)),
    )
    before, after = (len(item.variants.filter(pl.col("pos") > 0)) for item in (score, lifted))
    ledger.note(f"{chain.path.name} lifted {after:,} of the {before:,} positions of {name}.")
    return lifted
