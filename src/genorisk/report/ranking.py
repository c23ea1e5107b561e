"""The report of `validate` with several scores."""

from collections.abc import Sequence

import polars as pl

from genorisk.outcomes.figures import Estimate
from genorisk.report import cohort_parts
from genorisk.report.document import Details, Document, Part, Table, Text, paragraph
from genorisk.report.plots import forest
from genorisk.report.ranking_wording import adjusted_for, ranking_methods, standings_text
from genorisk.report.vocabulary import VOCABULARY, Vocabulary
from genorisk.report.wording import interval, number, opening, p_value
from genorisk.studies.validation.ranking import Placed, Ranking, Standings

_MOST_SHOWN = 25
_MOST_DRAWN_LEVELS = 8


def ranking_report(study: Ranking, verdict: list[str], inputs: Sequence[str]) -> Document:
    external, cohort = study.external, study.external.cohort
    words = VOCABULARY[external.outcome.kind]
    baseline = interval(study.overall.baseline.headline)
    reference = f"From {adjusted_for(study)} without any score, {words.the_headline} is {baseline}."
    sections: dict[str, list[Part]] = {
        "Ranking": [
            *([Text(reference)] if adjusted_for(study) else []),
            _figure(study.overall, words, "ranking"),
            _table(study.overall, words),
            Details("Every two of the leading scores", [_pairs(study.pairs, words)]),
        ],
        "Subgroups": [part for place, group in enumerate(study.subgroups, 1) for part in _level(group, words, place)],
        "Scores that were left out": [Text(f"{name}: {cause}") for name, cause in study.unusable.items()],
        "People and variants": cohort_parts.flow(external.account, {"Validated on": external.outcome}),
        "Ancestry within this cohort": cohort_parts.ancestry_parts(
            cohort, external.people, external.ancestry, external.confounding, [external.options.by]
        ),
        "Methods": [paragraph(ranking_methods(study))],
        "To reproduce": cohort_parts.reproduction("validate", inputs, external.options),
    }
    return Document(f"Scores compared for {cohort.trait}", verdict, cohort.ledger.cautions, sections)


def _level(standings: Standings, words: Vocabulary, place: int) -> list[Part]:
    drawn = [_figure(standings, words, f"ranking_level{place}")] if place <= _MOST_DRAWN_LEVELS else []
    title = f"{standings.grouping} {standings.level} ({standings.people})"
    return [
        paragraph([f"{title}.", *standings_text(standings, words)]),
        Details(f"The ranking in {standings.level}", [*drawn, _table(standings, words)]),
    ]


def _label(placed: Placed) -> str:
    entrant = placed.entrant
    return f"{entrant.name}: {entrant.trait}" if entrant.trait and entrant.trait not in entrant.name else entrant.name


def _figure(standings: Standings, words: Vocabulary, name: str) -> Part:
    rows = [
        (_label(placed), gain.value, gain.low, gain.high, placed.predicts and not placed.is_worse)
        for placed in standings.placed[:_MOST_SHOWN]
        for gain in [placed.gain.headline]
    ]
    data = pl.DataFrame(rows, ["model", "gain", "low", "high", "among_best"], orient="row").fill_nan(None)
    caption = "What each score adds, with 95% intervals. Red marks those that predict and are not clearly behind."
    return forest(name, caption, data, f"Gain in {words.headline}", 0)


def _table(standings: Standings, words: Vocabulary) -> Table:
    shown = standings.placed[:_MOST_SHOWN]
    form = words.effect_form(placed.effect.per_sd for placed in shown)
    rows = [
        [
            f"{rank}. {_label(placed)}",
            f"{placed.entrant.coverage:.0%}",
            interval(placed.gain.headline, "+.3f"),
            interval(placed.effect.per_sd, form),
            interval(placed.versus_best.headline, "+.3f") if placed.versus_best else "–",
            p_value(placed.corrected_versus_best_p),
        ]
        for rank, placed in enumerate(shown, 1)
    ]
    caption = "With 95% intervals. The p-value is that of a paired test against the best, allowing for their number."
    if len(standings.placed) > len(shown):
        caption += f" ranking.tsv has all {len(standings.placed):,} scores."
    header = ["Score", "Coverage", f"Gain in {words.headline}", opening(words.effect), "Against the best", "p"]
    return Table(caption, header, rows)


def _pairs(pairs: pl.DataFrame, words: Vocabulary) -> Table:
    rows = [
        [
            f"{pair['first']} less {pair['second']}",
            number(pair["correlation"], ".2f"),
            interval(Estimate.of(*(pair[f"difference{end}"] for end in ("", "_low", "_high"))), "+.3f"),
            p_value(pair["p"]),
        ]
        for pair in pairs.drop_nulls("difference").iter_rows(named=True)
    ]
    caption = "Paired tests, which here do not allow for their number."
    return Table(caption, ["Scores", "Correlation", f"Difference in {words.headline}", "p"], rows)
