"""Findings in plain sentences, from `metrics.json` alone. Terminal and report say the same."""

from typing import Any

Figures = dict[str, Any]


def with_interval(figures: Figures | None, name: str, form: str = ".3f", label: str = "") -> str:
    """Such as "0.712 (0.690 to 0.734)"."""
    if not figures or figures.get(name) is None:
        return "–"
    low, high = figures[f"{name}_ci"]
    form = form.replace("+", "+z") if "+" in form else f"z{form}"  # No negative zero.
    return f"{figures[name]:{form}} ({label}{low:{form}} to {high:{form}})"


def p_value(p: float | None) -> str:
    return "–" if p is None else "<1e-300" if p < 1e-300 else f"{p:.2g}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def account_lines(metrics: Figures) -> list[str]:
    people, variants = metrics["people"], metrics["variants"]
    losses = [
        f"  {loss['people']:,} left out: {loss['reason']}"
        + f" ({loss['cases']:,} cases, {loss['controls']:,} controls)" * bool(loss["cases"] + loss["controls"])
        for loss in people["left_out"]
    ]
    dropped = [f"  {count:,} dropped: {reason}" for reason, count in variants["dropped"].items() if count]
    return [
        *metrics["notes"],
        f"People: {people['read']:,} read",
        *losses,
        f"Variants: {variants['read']:,} read, {variants['passed']:,} pass QC",
        *dropped,
    ]


def _given(ancestry: Figures, has_covariates: bool) -> str:
    given = (
        ["the covariates"] * has_covariates
        + ["the design variables"] * bool(ancestry["by_design"])
        + ["ancestry"] * bool(ancestry["components"] + ancestry["faint_components"])
    )
    return f" given {' and '.join(given)}" if given else ""


def gain_sentence(metrics: Figures, has_covariates: bool) -> str:
    gain, given = metrics["gain"], _given(metrics["ancestry"], has_covariates)
    if metrics["ancestry"]["design_determines_status"]:
        return "The genetic effect cannot be estimated, because the --adjust variables determine status."
    added = f"{with_interval(gain, 'auc', '+.3f', '95% CI ')} to the AUC{given}"
    if gain["odds_ratio_per_sd"] is None:
        return "No detectable genetic signal: no variant improved prediction in cross-validation."
    odds = f"odds ratio per SD {with_interval(gain, 'odds_ratio_per_sd', '.2f')}"
    associated = gain["odds_ratio_per_sd_ci"][0] > 1
    if associated and gain["may_be_ancestry"]:
        return (
            f"No genetic gain can be claimed: the score adds {added}, but ancestry that the components measure "
            "poorly could account for that."
        )
    if associated and gain["auc"] is not None and gain["auc_ci"][0] > 0:
        return f"The genotypes add {added}; {odds}."
    if associated and gain["odds_ratio_p"] < 0.01:
        return f"The score is associated with status ({odds}), but its gain cannot be told from zero: it adds {added}."
    return f"No detectable genetic signal: the genotypes add {added}, and the {odds}."


def training_verdict(metrics: Figures, has_covariates: bool) -> list[str]:
    test = metrics["test"]
    top = metrics["settings"].get("top")
    origin = f", chosen from the top {top:,}" if isinstance(top, int) and metrics["n_variants"] else ""
    shares = metrics["choice"]["shares"] if "choice" in metrics else {metrics["method"]: 1}
    kind = ", ".join(
        name if share == 1 else f"{share:.0%} {name}" for name, share in shares.items() if metrics["n_variants"]
    )
    lines = [f"The model{f' ({kind})' * bool(kind)} uses {plural(metrics['n_variants'], 'variant')}{origin}."]
    if test is None:
        none = ["No detectable genetic signal: no variant improved prediction in cross-validation."]
        return [
            *lines,
            f"Cross-validated AUC {metrics['cv']['auc']:.3f} (optimistic).",
            *none * (not metrics["n_variants"]),
        ]
    people = (
        f"{test['n']:,} held-out people"
        if metrics["testing"] == "held-out set"
        else f"nested cross-validation of {test['n']:,} people"
    )
    baseline = (
        f"against {with_interval(metrics['baseline'], 'auc')} from the covariates alone"
        if has_covariates
        else "against 0.5 for a baseline without covariates"
    )
    return [
        *lines,
        f"In {people} its AUC is {with_interval(test, 'auc', label='95% CI ')}, {baseline}.",
        gain_sentence(metrics, has_covariates),
    ]


def _ancestry_sentences(ancestry: Figures) -> list[str]:
    if not ancestry["checked"]:
        return []
    found = (
        plural(ancestry["components"], "principal component") + " of ancestry"
        if ancestry["components"]
        else "No clear population structure"
    )
    return [f"{found} in {ancestry['variants']:,} independent variants."]


def quality_verdict(metrics: Figures) -> list[str]:
    people, variants, flagged = metrics["people"], metrics["variants"], metrics["flagged"]
    return [
        f"{metrics['n']:,} of {people['read']:,} people and {variants['passed']:,} of {variants['read']:,} variants "
        "pass QC.",
        f"Flagged: {flagged['sex_mismatch']:,} for sex, {flagged['heterozygosity_outlier']:,} for heterozygosity "
        f"and {flagged['ancestry_outlier']:,} for ancestry.",
        *_ancestry_sentences(metrics["ancestry"]),
    ]


def scan_verdict(metrics: Figures, people: str) -> list[str]:
    """`people` is such as "40 cases and 60 controls"."""
    inflation = [] if metrics["inflation"] is None else [f"The genomic inflation factor is {metrics['inflation']:.3f}."]
    return [
        f"Of {metrics['variants']['passed']:,} variants tested in {people}, the number with p < 5e-8 is "
        f"{metrics['genome_wide_significant']:,}.",
        *inflation,
        *_ancestry_sentences(metrics["ancestry"]),
    ]
