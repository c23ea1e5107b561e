"""What a ranking of scores shows, in words."""

from genorisk.report.vocabulary import VOCABULARY, Vocabulary
from genorisk.report.wording import interval, listed, plural
from genorisk.studies.validation.ranking import Ranking, Standings

_MOST_NAMED = 5


def adjusted_for(study: Ranking) -> str:
    """Empty if nothing is."""
    external = study.external
    names = [covariate.name for covariate in external.design.covariates]
    if external.design.adjusts:
        names += [*external.options.adjust, "whatever ancestry and genotyping quality explain"]
    return listed(names)


def ranking_verdict(study: Ranking) -> list[str]:
    overall, words = study.overall, VOCABULARY[study.external.outcome.kind]
    beside = f", each beside {terms}" if (terms := adjusted_for(study)) else ""
    lines = [
        f"Judged {plural(len(overall.placed), 'score')} on the same {overall.people}{beside}.",
        *standings_text(overall, words),
    ]
    if len(overall.placed) > 1 and overall.placed[0].predicts:
        lines.append("The leader was picked in these people, so its own figure is somewhat optimistic.")
    if not study.external.overlap.checked:
        lines.append(
            "Whether these people helped to make any of the scores is unknown; such a score would gain unfairly."
        )
    return lines


def standings_text(standings: Standings, words: Vocabulary) -> list[str]:
    best, *rest = standings.placed
    if not any(placed.predicts for placed in standings.placed):
        return [f"No score clearly predicts {words.subject}, allowing for their number, so their order means little."]
    effect = interval(best.effect.per_sd, words.effect_form([best.effect.per_sd]))
    lines = [
        f"{best.entrant.name} leads: it adds {interval(best.gain.headline, '+.3f', '95% CI ')} to "
        f"{words.the_headline}, and its {words.effect} is {effect}."
    ]
    close = [placed.entrant.name for placed in rest if not placed.is_worse]
    if len(close) > _MOST_NAMED:
        close = [*close[: _MOST_NAMED - 1], f"{len(close) - _MOST_NAMED + 1:,} others"]
    if close:
        lines.append(f"These people cannot tell it apart from {listed(close)}.")
    elif rest:
        lines.append("Every other score is clearly behind it.")
    return lines


def ranking_methods(study: Ranking) -> list[str]:
    words, terms = VOCABULARY[study.external.outcome.kind], adjusted_for(study)
    sentences = [
        "All scores were judged on the same people. A trained model took part with its genetic score alone.",
        f"Each was scaled, never reversed, in a regression{f' with {terms}, fitted out of fold' if terms else ''}.",
        f"Scores were ranked by their gain in {words.headline}, and each was compared with the best by a paired test.",
        "Corrected p-values are Bonferroni's, for the number of scores or of comparisons with the best.",
    ]
    if population := study.external.population:
        sentences.append(f"Scores were first adjusted for ancestry in {population.source.name}.")
    if study.subgroups:
        sentences.append("Subgroups share the whole cohort's regressions, and each is corrected on its own.")
    return sentences
