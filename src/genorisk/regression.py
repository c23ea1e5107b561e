"""Columns and sums that every regression uses."""

from collections.abc import Iterable

import numpy as np


def linear_predictor(design: np.ndarray, weights: Iterable[float]) -> np.ndarray:
    """`design @ weights`, column by column: a matrix product's last bits depend on a person's row number."""
    return sum((weight * column for weight, column in zip(weights, design.T, strict=True)), np.zeros(len(design)))


def natural_spline(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """An intercept, x, and the terms of a cubic spline that is straight beyond its outer knots."""
    cubes = np.maximum(x[:, None] - knots, 0) ** 3
    bends = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return np.c_[np.ones(len(x)), x, bends[:, :-1] - bends[:, -1:]]


def independent_columns(design: np.ndarray, tolerance: float = 1e-10) -> np.ndarray:
    """Which columns are not a linear combination of earlier ones."""
    remainder = design.T @ design
    sizes = np.diag(remainder).copy()
    independent = np.zeros(len(sizes), bool)
    for j in range(len(sizes)):
        if remainder[j, j] > tolerance * sizes[j] > 0:
            independent[j] = True
            remainder[j:, j:] -= np.outer(remainder[j:, j], remainder[j, j:] / remainder[j, j])
    return independent
