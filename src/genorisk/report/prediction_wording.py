"""What `predict` says in words: of each score, and of a person who was scored alone."""

from typing import Any

from genorisk.errors import people_text
from genorisk.studies.population.groups import UNLABELLED
from genorisk.studies.prediction import Overview
from genorisk.transfer.locating import POORLY_IMPUTED
from genorisk.transfer.matching import ABSENT, AMBIGUOUS, BY_CHANCE, OTHER_ALLELES, SEVERAL
from genorisk.transfer.scoring import IMPUTED, UNUSABLE

REPORT_TITLE = "Polygenic scores"
_MEANINGS = {
    ABSENT: "the genotypes do not list it. A denser chip, or imputation with --reference, would supply it.",
    BY_CHANCE: "the genotypes seem to be on another build, where something else lies at its position. Give --chain.",
    OTHER_ALLELES: "the genotypes have other alleles at its position.",
    AMBIGUOUS: "it reads the same on both strands, and the other SNPs do not show that the files share one.",
    SEVERAL: "the score does not say enough to tell which of the genotypes' variants it means.",
    POORLY_IMPUTED: "it was left out as uncertain.",
    UNUSABLE: "the row is a haplotype, an HLA allele or an interaction.",
    IMPUTED: "it was not typed, and counts as far as the panel could predict it.",
}


def meaning_of(outcome: str) -> str | None:
    """Why a variant with this outcome of matching was not scored as it stands."""
    return _MEANINGS.get(outcome)


def account_lines(overview: Overview, name: str) -> list[str]:
    account = "; ".join(f"{fate.count:,} {fate.outcome}" for fate in overview.fates)
    variants = f"{name}'s {overview.n_variants:,} variants: {account}." if account else f"{name} has no variants."
    if overview.n_palindromic:
        variants += f" A/T and C/G SNPs scored, since their strand is known: {overview.n_palindromic:,}."
    return [
        variants,
        f"Scored {people_text(overview.n_people)}, with a median coverage of {overview.median_coverage:.1%}.",
    ]


def many_scores_line(overviews: list[Overview]) -> str:
    least = min(overviews, key=lambda overview: overview.median_coverage)
    return (
        f"Scored {people_text(least.n_people)} on {len(overviews):,} scores. "
        f"The least complete, {least.name}, has a median coverage of {least.median_coverage:.1%}."
    )


def percentile_text(percentile: float) -> str:
    """No reference is exact enough to tell one part in a thousand."""
    if percentile < 1:
        return "below 1"
    return "above 99" if percentile > 99 else f"{percentile:.0f}"


def result_line(label: str, row: dict[str, Any]) -> str:
    """One person's row of the scores table."""
    parts = [f"score {row['score']:.4g}"] if row["score"] is not None else []
    if row["percentile"] is not None:
        parts.append(f"percentile {percentile_text(row['percentile'])}")
    if row.get("z_score") is not None:
        parts.append(f"z-score {row['z_score']:+.2f}")
        if row["similar_to"] != UNLABELLED:
            parts.append(f"most similar to {row['similar_to']}" if row["similar_to"] else "unlike every group")
    if row.get("prediction") is not None:
        parts.append(
            f"prediction {row['prediction']:.4g} ({row['prediction_low']:.4g} to {row['prediction_high']:.4g})"
        )
    if row.get("risk") is not None:
        within = f" within {row['horizon']:g} years" if row.get("horizon") else ""
        parts.append(f"risk {100 * row['risk']:.2g}%{within}" if row["risk"] < 0.99 else f"risk over 99%{within}")
    advice = " For a percentile, give --population." if row["percentile"] is None and "z_score" not in row else ""
    return f"{label}: {', '.join(parts)}.{advice}"
