"""Sentences about a cohort: where its people and variants went, and which checks they met. Only those that ran."""

import numpy as np

from genorisk.cohort import Cohort
from genorisk.cohort.cleaning import Cleaned
from genorisk.cohort.x_chromosome import MALE_HETEROZYGOSITY, sex_of
from genorisk.errors import people_text
from genorisk.ledger import Loss
from genorisk.model import Calibration, Modelled, RiskRequest
from genorisk.options.cohort import CohortOptions
from genorisk.outcomes import Predictions
from genorisk.report.vocabulary import VOCABULARY, Vocabulary
from genorisk.report.wording import listed, plural
from genorisk.studies.confounding import Confounding
from genorisk.studies.provenance import Account

FOLDS_SHARE_PEOPLE = (
    "For figures made out of K folds, variances were multiplied by 1 + K/(K − 1), because the folds share training "
    "people (Nadeau and Bengio)."
)
_RELATIVES = ("Duplicates", "Duplicates and first-degree relatives", "Duplicates and relatives to the second degree")


def account_lines(account: Account) -> list[str]:
    """For the terminal."""
    words = VOCABULARY[account.outcome]
    return [
        *account.ledger.notes,
        f"People: {account.people_read:,} read",
        *(f"  {loss.people:,} left out: {loss.reason}{_by_group(loss, words)}" for loss in account.ledger.losses),
        f"Variants: {account.variants_read:,} read, {account.variants_passed:,} pass QC",
        *(f"  {count:,} dropped: {words.reason(reason)}" for reason, count in account.dropped.items() if count),
    ]


def _by_group(loss: Loss, words: Vocabulary) -> str:
    if not (words.groups and loss.cases + loss.controls):
        return ""
    return f" ({loss.cases:,} {words.groups[0]}, {loss.controls:,} {words.groups[1]})"


def structure_sentences(found: Confounding) -> list[str]:
    if not found.checked:
        return []
    if not found.components:
        return [f"No clear population structure in {found.variants:,} independent variants."]
    return [
        f"{plural(found.components, 'principal component')} of ancestry in {found.variants:,} independent variants."
    ]


def people_methods(cleaned: Cleaned, options: CohortOptions) -> list[str]:
    """Sample QC and kinship."""
    sentences, kinship = [], cleaned.kinship
    if cleaned.quality.mind < 1:
        counted = f", counting only variants with a call rate of at least {100 - 100 * options.geno:g}%"
        sentences.append(
            f"People with more than {100 * cleaned.quality.mind:g}% of calls missing were removed"
            f"{counted if options.geno < 1 else ''}."
        )
    if kinship is None or kinship.degree is None:
        return [*sentences, "Duplicates and relatives were not identified from the genotypes."]
    outcome = cleaned.cohort.outcome.take(cleaned.measured)
    disagreeing = ", or to none where their status disagreed" if outcome.cases.any() and outcome.controls.any() else ""
    return [
        *sentences,
        f"{_RELATIVES[kinship.degree]} were identified by KING-robust kinship on {kinship.n_variants:,} variants, and "
        f"duplicates were reduced to one sample{disagreeing}.",
    ]


def left_out_sentence(account: Account) -> str:
    read = f"the {account.people_read:,} people in the genotype files"
    if not account.ledger.losses:
        return f"None of {read} was left out."
    losses = [f"{people_text(loss.people)} ({loss.reason})" for loss in account.ledger.losses]
    return f"Of {read}, we left out {listed(losses)}."


def ancestry_methods(options: CohortOptions, found: Confounding) -> list[str]:
    if not found.checked:
        return ["Ancestry was not examined."]
    variants = f"{found.variants:,} LD-thinned common autosomal variants"
    if not found.components:
        return [f"No principal component of {variants} stood out from the noise."]
    rule = "those whose eigenvalues stood out from the noise" if options.pcs == "auto" else "a number fixed in advance"
    return [f"Ancestry was described by {plural(found.components, 'principal component')} ({rule}) of {variants}."]


def faint_methods(found: Confounding) -> list[str]:
    if not found.faint_components:
        return []
    return [f"The outcome varied along {found.faint_components} faint components, so those were adjusted for too."]


def variant_methods(subject: str, cohort: Cohort, options: CohortOptions, found: Confounding) -> list[str]:
    """`subject` opens the sentence, as in "Variants were dropped"."""
    outcome, filters = cohort.outcome.take(cohort.included), []
    groups = VOCABULARY[outcome.kind].groups
    if options.geno < 1:
        filters.append(f"more than {100 * options.geno:g}% of calls missing")
    if options.maf > 0:
        filters.append(f"a minor allele frequency below {options.maf:g}")
    if options.test_missing > 0 and 0 < outcome.upper_group(outcome.known).sum() < outcome.known.sum():
        compared = listed(groups) or "the trait's upper and lower half"
        filters.append(f"missingness that differed between {compared} (Fisher's exact p < {options.test_missing:g})")
    if options.hwe > 0 and not outcome.cases.all():
        among = f" in {groups[1]}" if outcome.cases.any() else ""
        allowing = ", both pooled and allowing for ancestry" if found.components else ""
        filters.append(f"departure from Hardy-Weinberg equilibrium{among} (p < {options.hwe:g}{allowing})")
    if (cohort.eligible & cohort.genotypes.on("X")).any() and np.any(sex_of(cohort.genotypes)[cohort.included] == 1):
        filters.append(
            f"heterozygous calls in clearly more than {MALE_HETEROZYGOSITY:.0%} of males, on X outside the "
            "pseudoautosomal regions"
        )
    return [f"{subject} for {listed(filters, 'or')}."] if filters else []


def outcome_methods(options: CohortOptions, cohort: Cohort) -> list[str]:
    """How the outcome was taken."""
    sentences = []
    if options.rank_normalise:
        sentences.append("The trait was replaced by its normal scores, and results are on that scale.")
    if options.entry:
        sentences.append(f"People were at risk only from the time in the column {options.entry}.")
    if cohort.outcome.counts.get("competing_events"):
        sentences.append("A competing event ended follow-up, so hazard ratios are cause-specific.")
    return sentences


def risk_methods(calibration: Calibration, people: Modelled, request: RiskRequest) -> list[str]:
    """Which covariates are in the model, but not in its absolute risks."""
    names = [covariate.name for covariate in people.covariates for _ in covariate.terms]
    weights = zip(names, people.weights[1:], calibration.as_in_risk(people, request).weights[1:], strict=True)
    if left_out := list(dict.fromkeys(name for name, fitted, used in weights if fitted and not used)):
        return [
            f"The study oversampled cases, so its effects of {listed(left_out)} may reflect recruitment, and absolute "
            "risks leave them out."
        ]
    return []


def related_methods(predictions: Predictions) -> list[str]:
    return ["All standard errors were clustered by family."] if predictions.families.any_related else []


def adjusted_for(options: CohortOptions, found: Confounding) -> list[str]:
    """The unpenalised columns of every fit."""
    names = [*options.covariates, *options.adjust]
    if found.components + found.faint_components:
        names.append("the principal components")
    if found.sex_adjusted:
        names.append("sex")
    return [*names, *found.quality_adjusted]
