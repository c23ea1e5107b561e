"""AUC, with DeLong's variance, and the ROC curve."""

import numpy as np


def _placements(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The share of `others` below each value, with ties counted half."""
    ordered = np.sort(others)
    return (np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")) / (2 * len(others))


def delong(status: np.ndarray, values: np.ndarray, fold: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The AUC of each row of `values`, and their covariance.

    Cases are compared with controls of their own fold only: pooling would compare different models.
    Folds with fewer than two of either are passed over; NaN if that leaves none.
    """
    fold = np.zeros(len(status), int) if fold is None else fold
    values = np.atleast_2d(values)
    areas, covariance, total = np.zeros(len(values)), np.zeros((len(values), len(values))), 0.0
    for k in np.unique(fold):
        cases, controls = values[:, (fold == k) & (status == 1)], values[:, (fold == k) & (status == 0)]
        m, n = cases.shape[1], controls.shape[1]
        if min(m, n) < 2:
            continue
        of_cases = np.array([_placements(a, b) for a, b in zip(cases, controls, strict=True)])
        of_controls = np.array([_placements(b, a) for a, b in zip(cases, controls, strict=True)])
        weight = m * n / (m + n)
        areas += weight * of_cases.mean(axis=1)
        covariance += weight**2 * (np.cov(of_cases) / m + np.cov(of_controls) / n)
        total += weight
    return (areas / total, covariance / total**2) if total else (areas * np.nan, covariance * np.nan)


def auc_influence(status: np.ndarray, values: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """Each person's part in the error of the AUC that `delong` gives, up to a constant."""
    influence = np.zeros(len(status))
    for k in np.unique(fold):
        cases, controls = (fold == k) & (status == 1), (fold == k) & (status == 0)
        if min(cases.sum(), controls.sum()) >= 2:
            for own, others, sign in ((cases, controls, 1), (controls, cases, -1)):
                placements = _placements(values[own], values[others])
                influence[own] = sign * (placements - placements.mean()) * others.sum() / (fold == k).sum()
    return influence


def auc(status: np.ndarray, values: np.ndarray) -> float:
    return float(_placements(values[status == 1], values[status == 0]).mean())


def roc_curve(status: np.ndarray, values: np.ndarray, points: int = 100) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates at quantiles of the values, at least five people apart."""
    cuts = np.unique(np.quantile(values, np.linspace(0, 1, max(2, min(points, len(values) // 5)) + 1)))[::-1]
    false, true = (
        np.r_[1 - np.searchsorted(np.sort(group), cuts, "right") / len(group), 1]
        for group in (values[status == 0], values[status == 1])
    )
    return false, true
