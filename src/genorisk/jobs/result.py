"""What the results that have a report share."""

from abc import ABC, abstractmethod
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from genorisk.jobs.job import write_json
from genorisk.jobs.tables import WithTables
from genorisk.report.cohort_wording import account_lines
from genorisk.runtime import parallel
from genorisk.runtime.forks import fork_safe
from genorisk.studies.provenance import Account

if TYPE_CHECKING:
    from genorisk.report.document import Document


class Result(WithTables, ABC):
    """`metrics` is what `metrics.json` holds, and `out` the folder that was written, if any."""

    account: Account
    metrics: dict[str, Any]
    out: Path | None

    @abstractmethod
    def verdict(self) -> list[str]:
        """The findings, in plain sentences."""

    @abstractmethod
    def document(self) -> "Document": ...

    @fork_safe
    def summary(self) -> str:
        """What the command prints."""
        where = [f"Results are in {self.out}"] if self.out else []
        return "\n".join([*account_lines(self.account), "", *self.verdict(), *self._cautions(), *where])

    @fork_safe
    def html(self) -> str:
        """The report, as one page."""
        return self.document().html()

    def _cautions(self) -> list[str]:
        return [f"Caution: {text}" for text in self.metrics["cautions"]]

    def write_summaries(self, folder: Path, with_report: bool) -> None:
        write_json(self.metrics, folder / "metrics.json")
        if with_report:
            from genorisk.formats.text import write_table

            parallel.announce("Writing the report")
            document = self.document()
            (folder / "report.html").write_text(document.html(), encoding="utf-8")
            (folder / "figures").mkdir()
            for figure in document.figures:
                (folder / "figures" / f"{figure.name}.svg").write_text(figure.svg, encoding="utf-8")
            for name, table in document.data.items():
                write_table(table, folder / "figures" / f"{name}.tsv")

    @fork_safe
    def __repr__(self) -> str:
        return "\n".join([*self.verdict(), *self._cautions()])

    def _repr_html_(self) -> str:
        # A frame keeps the report's styles and the notebook's apart.
        return f'<iframe srcdoc="{escape(self.html())}" sandbox style="width:100%;height:42em;border:0"></iframe>'
