"""Psychometric and chronometric curves. scipy is loaded on first use."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from neurogym_fast._base.errors import warn

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["PsychometricFit", "fit_psychometric", "plot_chronometric", "plot_psychometric", "probit"]

_FULL_SCALE = 52  # just above the built-in tasks' highest coherence, in percent
_STEEPEST = 1000  # flawless choices would drive the slope to infinity


def probit(x: Any, beta: float, alpha: float) -> np.ndarray:
    """Return the standard normal distribution function at `beta * x + alpha`.

    `beta` is the sensitivity to the evidence `x`, and `alpha` the bias.
    """
    from scipy.special import ndtr

    return np.asarray(ndtr(beta * np.asarray(x, float) + alpha), float)


class PsychometricFit(NamedTuple):
    """The curve `lapse + (1 - 2 * lapse) * probit(x, beta, alpha)`. Call it for its values at `x`."""

    beta: float
    alpha: float
    lapse: float

    def __call__(self, x: Any) -> np.ndarray:
        return self.lapse + (1 - 2 * self.lapse) * probit(x, self.beta, self.alpha)

    @property
    def midpoint(self) -> float:
        """The evidence at which both choices are equally likely."""
        return -self.alpha / self.beta if self.beta else np.nan

    @property
    def threshold(self) -> float:
        """The evidence beyond the midpoint that gives 84% right choices, lapses aside."""
        return 1 / self.beta if self.beta else np.inf


def fit_psychometric(sig_ev: Any, ch: Any, *, lapses: bool = False) -> PsychometricFit:
    """Return the most likely probit curve. Trials that are masked in either array are left out.

    Args:
        sig_ev: Each trial's evidence: negative for left, positive for right.
        ch: Each trial's choice: 0 for left, 1 for right.
        lapses: Also fit the chance of the wrong choice when the evidence is plain.
    """
    from scipy.optimize import minimize
    from scipy.special import log_ndtr

    evidence, choices = _checked(sig_ev, ch, strict=True)
    levels, level, counts = np.unique(evidence, return_inverse=True, return_counts=True)
    rights = np.bincount(level, choices)
    centre, spread = evidence.mean(), evidence.std()

    def surprise(parameters: np.ndarray) -> float:
        slope, bias, lapse = parameters
        z = slope * (levels - centre) / spread + bias
        with np.errstate(divide="ignore"):
            right, left = np.logaddexp(np.log(lapse), np.log1p(-2 * lapse) + log_ndtr([z, -z]))
        return -float(rights @ right + (counts - rights) @ left) / len(evidence)

    bounds = [(-_STEEPEST, _STEEPEST)] * 2 + [(1e-9, 0.49) if lapses else (0, 0)]
    slope = np.copysign(1, (evidence - centre) @ choices)
    options = {"ftol": 1e-14, "gtol": 1e-9}
    slope, bias, lapse = minimize(
        surprise, [slope, 0, 0.02 * lapses], method="L-BFGS-B", bounds=bounds, options=options
    ).x
    return PsychometricFit(float(slope / spread), float(bias - slope * centre / spread), float(lapse))


def plot_psychometric(
    sig_ev: Any, ch: Any, ax: Axes, title: str | None = None, legend: str | None = None
) -> None:
    """Plot the share of right choices at each level of evidence, its standard error, and a fitted probit.

    As in NeuroGym, coherences in percent are shown on an axis where ±52 reads ±1. Evidence that stays
    within ±1, or goes beyond ±52, keeps its own units.

    Args:
        sig_ev: Each trial's evidence: negative for left, positive for right.
        ch: Each trial's choice: 0 for left, 1 for right.
        ax: Where to draw.
        title: The panel's title.
        legend: The curve's entry in the legend.
    """
    from scipy.optimize import OptimizeWarning, curve_fit

    from neurogym_fast.utils._plots.style import label

    evidence, choices = _checked(sig_ev, ch)
    reach = np.abs(evidence).max()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", OptimizeWarning)  # it concerns the covariance, which is not used
        (slope, bias), _ = curve_fit(probit, evidence / reach, choices, p0=(1, 0), maxfev=10000)

    smooth = np.linspace(evidence.min(), evidence.max(), 300)
    (curve,) = ax.plot(smooth, probit(smooth / reach, slope, bias), label=legend and label(legend))
    ax.errorbar(*_by_level(evidence, choices), fmt="o", color=curve.get_color(), capsize=3)
    for draw_guide, place in ((ax.axvline, 0), (ax.axhline, 0.5)):
        draw_guide(place, color="gray", linestyle="--", linewidth=0.5)
    ax.set_ylim(-0.05, 1.05)
    _finish(ax, reach, "P(Right)", title, legend)


def plot_chronometric(
    sig_ev: Any, rt: Any, ax: Axes, title: str | None = None, legend: str | None = None
) -> None:
    """Plot the mean reaction time at each level of evidence, and its standard error.

    The axis of evidence is that of `plot_psychometric`. Trials that are masked in either array are left out,
    and so are those without a response.

    Args:
        sig_ev: Each trial's evidence: negative for left, positive for right.
        rt: Each trial's reaction time in milliseconds, or NaN.
        ax: Where to draw.
        title: The panel's title.
        legend: The curve's entry in the legend.
    """
    from neurogym_fast.utils._plots.style import label

    evidence, times = _present(sig_ev, rt, "rt")
    if not np.isfinite(evidence).all() or np.isinf(times).any():
        raise ValueError("sig_ev holds NaN or infinity, or rt holds infinity. Leave those trials out.")
    if not (answered := ~np.isnan(times)).any():
        raise ValueError("No trial has a reaction time. Lower the threshold, or train for longer.")
    levels, means, errors = _by_level(evidence[answered], times[answered])
    ax.errorbar(levels, means, errors, fmt="o-", capsize=3, label=legend and label(legend))
    ax.axvline(0, color="gray", linestyle="--", linewidth=0.5)
    _finish(ax, np.abs(evidence).max(), "Reaction time (ms)", title, legend)


def _by_level(evidence: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the levels of evidence, the mean at each, and its standard error."""
    levels, level, counts = np.unique(evidence, return_inverse=True, return_counts=True)
    means = np.bincount(level, values) / counts
    return levels, means, np.sqrt(np.bincount(level, (values - means[level]) ** 2)) / counts


def _finish(ax: Axes, reach: float, quantity: str, title: str | None, legend: str | None) -> None:
    from neurogym_fast.utils._plots.style import label

    if 1 < reach <= _FULL_SCALE:
        ax.set_xticks([-_FULL_SCALE, 0, _FULL_SCALE], ["-1", "0", "1"])
        ax.set_xlim(-_FULL_SCALE, _FULL_SCALE)
    ax.set(xlabel="Stimulus evidence", ylabel=quantity, title=label(title or ""))
    if legend:
        ax.legend()


def _present(sig_ev: Any, other: Any, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return both as floats, without the trials that are masked in either."""
    evidence, values = np.asarray(sig_ev, float).ravel(), np.asarray(other, float).ravel()
    if len(evidence) != len(values):
        raise ValueError(f"sig_ev has {len(evidence)} trials, but {name} has {len(values)}.")
    kept = ~(np.ravel(np.ma.getmask(sig_ev)) | np.ravel(np.ma.getmask(other))) & np.ones(len(values), bool)
    return evidence[kept], values[kept]


def _checked(sig_ev: Any, ch: Any, strict: bool = False) -> tuple[np.ndarray, np.ndarray]:
    evidence, choices = _present(sig_ev, ch, "ch")
    for name, values in (("sig_ev", evidence), ("ch", choices)):
        if not np.isfinite(values).all():
            raise ValueError(f"{name} holds NaN or infinity. Leave those trials out of sig_ev and ch.")
    if len(np.unique(evidence)) < 2:
        raise ValueError(f"A curve needs two or more levels in sig_ev, not {np.unique(evidence).tolist()}.")
    if choices.min() < 0 or choices.max() > 1:
        message = (
            f"ch should be 0 for left and 1 for right, but runs from {choices.min():g} to {choices.max():g}. "
            "For the actions 1 and 2, pass `action == 2`."
        )
        if strict:
            raise ValueError(message)
        warn(message)
    return evidence, choices
