import matplotlib.pyplot as plt
import numpy as np
import pytest
from trial_cases import Probe

import neurogym_fast as ngym
from neurogym_fast.utils.plotting import plot_trials


@pytest.mark.parametrize("batch_first", [False, True])
def test_the_chosen_trials_are_drawn_without_padding_under_their_own_periods(batch_first, tmp_path):
    batch = ngym.sample_trials(Probe(), 9, seed=0, batch_first=batch_first)
    chosen = [int(batch.starts["probe"].argmin()), int(batch.starts["probe"].argmax())]
    figure = plot_trials(batch, chosen, np.eye(3)[batch.gt], fname=tmp_path / "trials")
    ob = batch.ob if batch_first else batch.ob.swapaxes(0, 1)
    shown = np.concatenate([ob[i, : batch.lengths[i]] for i in chosen])
    assert np.array_equal(figure.axes[0].images[0].get_array().T, shown)
    (bars,) = (each for each in figure.axes[0].collections if each.get_gid() == "period probe")
    (bar,) = bars.get_paths()
    assert bar.vertices[:, 0].min() == shown[:, 1].argmax() + 0.5
    assert (tmp_path / "trials.png").exists() and not plt.fignum_exists(figure.number)


@pytest.mark.parametrize("trials", [0, [], [5], [0.5]])
def test_trials_outside_the_batch_are_named(trials):
    with pytest.raises(ValueError, match="trials must be"):
        plot_trials(ngym.sample_trials(Probe(), 2), trials)
