import numpy as np
import pytest
from matplotlib.figure import Figure

from neurogym_fast.utils.psychometric import PsychometricFit, fit_psychometric, plot_psychometric, probit


def test_probit_is_the_normal_distribution_function():
    np.testing.assert_allclose(probit([-0.5, 0, 0.48], 2, 1), [0.5, 0.841345, 0.975002], atol=1e-6)


@pytest.mark.parametrize("scale", [0.5, 51.2, 1000])
def test_curve_recovers_the_observer_and_shows_all_levels(scale):
    rng = np.random.default_rng(0)
    evidence = rng.choice(np.linspace(-scale, scale, 7), 20000)
    choices = rng.random(20000) < probit(evidence, 2 / scale, 0.3)
    ax = Figure().subplots()
    plot_psychometric(evidence.tolist(), choices.tolist(), ax, title="cost $^$", legend="fit")
    x, y = ax.lines[0].get_data()
    np.testing.assert_allclose(y, probit(x, 2 / scale, 0.3), atol=0.02)
    points, _, (bars,) = ax.containers[0]
    lowest = choices[evidence == -scale]
    assert points.get_ydata()[0] == pytest.approx(lowest.mean())
    assert np.ptp(bars.get_segments()[0][:, 1]) == pytest.approx(2 * lowest.std() / len(lowest) ** 0.5)
    assert scale <= ax.get_xlim()[1] < 1.2 * scale
    ax.figure.draw_without_rendering()


@pytest.mark.parametrize(
    ("evidence", "choices", "message"),
    [([1, 2], [0], "2 trials"), ([1, np.nan], [0, 1], "sig_ev holds NaN"), ([], [], "two or more")],
)
def test_unusable_data_is_named(evidence, choices, message):
    with pytest.raises(ValueError, match=message):
        plot_psychometric(evidence, choices, Figure().subplots())


def test_actions_in_place_of_choices_get_a_warning():
    with pytest.warns(UserWarning, match="action == 2"):
        plot_psychometric([-1, 1, 2], [1, 2, 2], Figure().subplots())


@pytest.mark.parametrize("lapse", [0, 0.08])
@pytest.mark.parametrize("unit", [1e-3, 100])
def test_the_fit_finds_the_curve_that_made_the_choices(lapse, unit):
    evidence = np.repeat(np.linspace(-1, 1.4, 13), 4000) * unit
    truth = PsychometricFit(3 / unit, -0.6, lapse)
    choices = np.random.default_rng(0).random(len(evidence)) < truth(evidence)
    fit = fit_psychometric(evidence, choices, lapses=lapse > 0)
    assert (fit.threshold, fit.midpoint) == pytest.approx((unit / 3, 0.2 * unit), rel=0.05)
    assert fit.lapse == pytest.approx(lapse, abs=0.005)


def test_the_fit_leaves_out_masked_trials_and_survives_flawless_choices():
    evidence = np.ma.masked_invalid([-2, -1, 1, 2, np.nan])
    assert fit_psychometric(evidence, [0, 0, 1, 1, 0])([-1, 1]) == pytest.approx([0, 1], abs=1e-3)
    with pytest.raises(ValueError, match="action == 2"):
        fit_psychometric([-1, 1], [1, 2])
