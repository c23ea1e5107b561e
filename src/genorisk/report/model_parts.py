"""The part of a report that gives a trained model's weights."""

import numpy as np
import polars as pl

from genorisk.fitting.fit import Fit
from genorisk.genotypes.sums import importance
from genorisk.model import RiskModel
from genorisk.outcomes.figures import Estimate
from genorisk.report.document import Details, Part, Table, Text
from genorisk.report.outcomes import parts_for
from genorisk.report.vocabulary import VOCABULARY
from genorisk.report.wording import decimals_for, form_for, interval, number, opening, plural
from genorisk.studies.description import covariate_effects, level_names

_VARIANTS_SHOWN, _ALL_SHOWN_UP_TO = 25, 100
_LARGEST_LOG_RATIO = 20


def model_parts(model: RiskModel, fit: Fit, annotated: pl.DataFrame | None = None) -> list[Part]:
    """`annotated` stands in for the model's own table of variants, to add genes."""
    if not (model.covariates or model.n_variants):
        return []
    terms = [f"the intercept ({model.intercept:+.4g})"] if model.intercept else []
    if model.covariates:
        terms.append("each covariate term times its weight")
    if model.n_variants:
        terms.append("the score")
    text = f"The model is {', plus '.join(terms)}. {parts_for(fit.outcome).formula(model)}"
    if model.n_variants:
        text += " The score is the sum over variants of weight × (copies of the counted allele − 2 × frequency)."
    return [Text(text), *_covariates(model, fit), *_variants(model, annotated)]


def _covariates(model: RiskModel, fit: Fit) -> list[Part]:
    effects = covariate_effects(fit)
    if not effects:
        return []
    words, labels = VOCABULARY[fit.outcome.kind], _term_labels(model, fit)
    weights = [f"{model.terms[term]:+.{decimals_for(_widths(effects), 4)}f}" for term in effects]
    caption = f"The covariates{', given the score' if model.n_variants else ''}, with 95% intervals."
    header, columns = ["Term", "Change in the trait"], []
    if words.ratio:
        bounds = [np.exp(np.clip([e.value, e.low, e.high], None, _LARGEST_LOG_RATIO)) for e in effects.values()]
        effects = {term: Estimate.of(*ratios) for term, ratios in zip(effects, bounds, strict=True)}
        header, columns = ["Term", opening(words.ratio), f"Weight, in {words.weight}"], [weights]
    form = form_for(effects.values(), 2) if words.ratio else words.effect_form(effects.values())
    rows = list(zip(labels, [interval(effect, form) for effect in effects.values()], *columns, strict=True))
    data = pl.DataFrame([{"term": term, "weight": model.terms[term], **vars(e)} for term, e in effects.items()])
    return [Table(caption, header, rows, "covariates", data.fill_nan(None))]


def _widths(effects: dict[str, Estimate]) -> list[float]:
    return [effect.high - effect.low for effect in effects.values()]


def _term_labels(model: RiskModel, fit: Fit) -> list[str]:
    labels = []
    for covariate in model.covariates:
        names = level_names(fit.sets.cohort, covariate.name)
        levels = [names.get(level, level) for level in covariate.levels or ()]
        codes = sorted(map(int, names))
        if levels:
            labels += [f"{covariate.name}: {level} against {levels[0]}" for level in levels[1:]]
        elif codes and codes[1] - codes[0] == 1:
            labels.append(f"{covariate.name}: {names[str(codes[1])]} ({codes[1]}) against {names[str(codes[0])]}")
        else:
            labels.append(f"{covariate.name}, per unit")
    return labels


def _variants(model: RiskModel, annotated: pl.DataFrame | None) -> list[Part]:
    share = importance(model.variants["weight"].to_numpy(), model.variants["frequency"].to_numpy())
    variants = (model.variants if annotated is None else annotated).with_columns(share=share)
    variants = variants.sort("share", descending=True, maintain_order=True)
    extras = [name for name in ("inclusion", "gene", "region") if name in variants.columns]
    shown = variants.head(_VARIANTS_SHOWN if len(variants) > _ALL_SHOWN_UP_TO else _ALL_SHOWN_UP_TO)
    form = f"+.{decimals_for(shown['weight'].abs().head(1)) + 2}f"
    rows = [
        [
            variant["id"],
            f"{variant['chrom']}:{variant['pos']:,}" if variant["pos"] else "–",
            variant["allele"][:12],
            (variant["other"] or "–")[:12],
            number(variant["frequency"]),
            number(variant["weight"], form),
            f"{variant['share']:.1%}",
            *(number(variant[name], ".2f") if name == "inclusion" else (variant[name] or "–")[:30] for name in extras),
        ]
        for variant in shown.iter_rows(named=True)
    ]
    summary = f"The model's {plural(len(variants), 'variant')}"
    if len(shown) < len(variants):
        summary = f"The {len(shown)} that matter most of the model's {len(variants):,} variants"
    header = ["Variant", "Position", "Counted", "Other", "Frequency", "Weight", "Share", *map(str.capitalize, extras)]
    caption = "Variants by their share of the score. figures/variants.tsv lists all."
    return [Details(summary, [Table(caption, header, rows, "variants", variants)])]
