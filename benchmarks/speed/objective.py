"""The one scorer: how far anyone's logistic weights are from the optimum."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, minimize
from scipy.special import log_softmax, logsumexp
from sklearn.linear_model import LogisticRegression

from benchmarks.speed import data
from benchmarks.speed.cache import cached
from benchmarks.speed.data import Data
from benchmarks.speed.measure import Score

Weights = tuple[np.ndarray, np.ndarray]  # shaped like scikit-learn's coef_ and intercept_


class Objective(NamedTuple):
    """Σ −log P(y | x) + penalty(w) / C, where the penalty is ½‖w‖² or ‖w‖₁.

    LIBLINEAR's version penalises the bias too, and fits each of many classes against the rest.
    """

    dataset: str  # a function of `data`
    size: float
    C: float
    l1_ratio: int = 0  # 0 or 1
    liblinear: bool = False

    def score(self, rows: Data, weights: Weights) -> Score:
        scores = rows.X_test @ weights[0].T + weights[1]
        predictions = scores.argmax(axis=1) if scores.shape[1] > 1 else scores[:, 0] > 0
        gap = self.value(rows, weights) / optimum(*self) - 1
        return Score(float(np.mean(predictions == rows.y_test)), gap)

    def value(self, rows: Data, weights: Weights) -> float:
        coef, intercept = (np.asarray(part, np.float64) for part in weights)
        scores = rows.X @ coef.T + intercept
        if len(coef) == 1 or self.liblinear:
            loss = np.logaddexp(0, np.where(_memberships(rows.y), -scores, scores)).sum()
        else:
            loss = logsumexp(scores, axis=1).sum() - scores[_memberships(rows.y)].sum()
        penalised = np.append(coef, intercept) if self.liblinear else coef
        penalty = np.abs(penalised).sum() if self.l1_ratio else np.square(penalised).sum() / 2
        return float(loss + penalty / self.C)


@cached
def optimum(dataset: str, size: float, C: float, l1_ratio: int, liblinear: bool) -> float:
    """The objective's value where scikit-learn or SciPy ends at a very tight tolerance."""
    objective = Objective(dataset, size, C, l1_ratio, liblinear)
    rows = getattr(data, dataset)(size)
    solve = _solve_l1 if l1_ratio else _solve_l2
    return objective.value(rows, solve(rows, C, liblinear))


def _solve_l2(rows: Data, C: float, liblinear: bool) -> Weights:
    is_sparse = sparse.issparse(rows.X)
    solver, tol = ("newton-cg", 1e-8) if is_sparse else ("newton-cholesky", 1e-10)
    model = LogisticRegression(C=C, solver=solver, tol=tol, fit_intercept=not liblinear)
    if not liblinear:
        return model.fit(rows.X, rows.y).coef_, model.intercept_
    # A penalised bias is the weight of a column of ones.
    columns = [rows.X, np.ones((len(rows.y), 1))]
    coef = model.fit(sparse.hstack(columns) if is_sparse else np.hstack(columns), rows.y).coef_
    return coef[:, :-1], coef[:, -1]


def _solve_l1(rows: Data, C: float, liblinear: bool) -> Weights:
    if rows.y.max() > 1 and not liblinear:
        return _solve_l1_softmax(rows, C)
    # Scaling the bias's column by 1,000 leaves a thousandth of its penalty, which is negligible.
    model = LogisticRegression(C=C, l1_ratio=1, solver="liblinear", tol=1e-6, random_state=0)
    model.set_params(intercept_scaling=1 if liblinear else 1000)
    fits = [(model.fit(rows.X, y).coef_, model.intercept_) for y in _memberships(rows.y).T]
    return np.vstack([coef for coef, _ in fits]), np.hstack([bias for _, bias in fits])


def _solve_l1_softmax(rows: Data, C: float) -> Weights:
    """saga would take many minutes. With w = up − down, both at least 0, the penalty is smooth."""
    members = _memberships(rows.y)
    classes = members.shape[1]
    count = rows.X.shape[1] * classes

    def weights(point: np.ndarray) -> Weights:
        up, down, bias = np.split(point, [count, 2 * count])
        return (up - down).reshape(-1, classes).T, bias

    def value_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        coef, bias = weights(point)
        log_p = log_softmax(rows.X @ coef.T + bias, axis=1)
        errors = np.exp(log_p) - members
        slope = (rows.X.T @ errors).ravel()
        value = point[:-classes].sum() / C - log_p[members].sum()
        return value, np.concatenate([1 / C + slope, 1 / C - slope, errors.sum(axis=0)])

    start = np.zeros(2 * count + classes)
    bounds = Bounds(np.where(np.arange(len(start)) < 2 * count, 0, -np.inf), np.inf)
    found = minimize(value_and_gradient, start, jac=True, bounds=bounds, tol=1e-10)
    return weights(found.x)


def _memberships(y: np.ndarray) -> np.ndarray:
    """Rows × weight vectors: whether the row is of that vector's class."""
    classes = np.arange(y.max() + 1) if y.max() > 1 else np.array([1])
    return y[:, None] == classes
