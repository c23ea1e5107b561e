"""What is said of the GWAS and scores that a model was trained with."""

from genorisk.report.gwas_wording import gwas_finding
from genorisk.studies.outside.gwas import GwasScore
from genorisk.studies.outside.gwas_overlap import share_text
from genorisk.studies.training import TrainingStudy


def gwas_findings(gwas: GwasScore) -> list[str]:
    """Its heritability, and its overlap with the cohort."""
    lines, overlap = [gwas_finding(gwas.fit.summary)], gwas.overlap
    if overlap is None:
        return lines
    share = f"It is estimated to include {share_text(overlap)} of this cohort"
    if overlap.removed:
        return [*lines, f"{share}, and their share was taken out of it first."]
    if overlap.found:
        return [*lines, f"{share}, which is too little to change the test figures."]
    return [*lines, f"{share}, which chance explains, so no overlap was found."]


def outside_methods(study: TrainingStudy) -> list[str]:
    """Sentences for the methods, on the steps that ran."""
    sentences = []
    for gwas in study.gwas:
        summary = gwas.fit.summary
        sentences.append(
            f"The summary statistics of {gwas.name} (median N {summary.n:,.0f}) were checked against LD measured in "
            f"{summary.ld_people:,} people of {gwas.panel}, and turned into weights for {summary.variants_used:,} "
            "variants by Gibbs sampling under a mixture prior that was learnt from the statistics."
        )
        if gwas.informed_by:
            sentences.append(
                "Those were averaged with a second fit, in which a variant's prior odds of an effect partly followed "
                f"its posterior probability in {', '.join(gwas.informed_by)}."
            )
    if any(gwas.overlap for gwas in study.gwas):
        sentences.append(
            "Sample overlap was estimated from the correlation between the GWAS's z-scores and the cohort's, on "
            "contrasts between neighbouring variants in which effects cancel, with a block jackknife interval."
        )
    if removed := [gwas.name for gwas in study.gwas if gwas.overlap and gwas.overlap.removed]:
        sentences.append(
            f"From {', '.join(removed)}, the z-scores of the whole cohort, test people included, were subtracted in "
            "that proportion before the fit."
        )
    if len(study.sources) > 1:
        sentences.append(
            f"In each fold, the {len(study.sources):,} outside scores were mixed by an elastic net, given all that was "
            "adjusted for, with penalties chosen by Stein's unbiased risk estimate."
        )
    elif study.sources:
        sentences.append("In each fold, the outside score's weight was learnt given all that was adjusted for.")
    if study.sources:
        sentences.append("The cohort's own variants were then fitted to what that left.")
    return sentences
