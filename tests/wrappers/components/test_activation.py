import matplotlib.pyplot as plt
import numpy as np
import pytest

import neurogym_fast as ngym
from neurogym_fast.wrappers import Monitor

torch = pytest.importorskip("torch")
nn = torch.nn

from neurogym_fast.wrappers.components import ActivationProbe  # noqa: E402


class Network:
    def __init__(self):
        self.layer = nn.LSTM(3, 5).eval()

    def predict(self, ob, state=None, episode_start=None, deterministic=False):
        return 1, self.layer(torch.as_tensor(ob).reshape(1, 1, 3), state)[1]


@pytest.fixture
def env(tmp_path):
    task = ngym.make("PerceptualDecisionMaking-v0", timing={"stimulus": [200, 900]})
    task.seed(1)
    yield Monitor(task, save_dir=tmp_path)
    plt.close("all")


@pytest.mark.parametrize(
    "layer",
    [
        nn.Linear(3, 4),
        nn.RNN(3, 4, bidirectional=True),
        nn.GRU(3, 4),
        nn.GRUCell(3, 4),
        nn.LSTM(3, 4, proj_size=2),
        nn.LSTMCell(3, 4),
        nn.Tanh(),
    ],
    ids=lambda layer: type(layer).__name__,
)
def test_probe_records_what_the_layer_returns(layer):
    probe = ActivationProbe(layer.eval())
    output = layer(torch.ones(2, 3))
    expected = (output[0] if isinstance(output, tuple) else output).detach().numpy()
    np.testing.assert_array_equal(probe.history["output"][0][0], expected)
    for population, shape in probe.probe.get_population_shapes().items():
        assert probe.history[population][0][0].shape[-1:] == shape


def test_lstm_populations_are_its_two_states():
    layer = nn.LSTM(3, 4).eval()
    probe = ActivationProbe(layer, populations={"hidden", "cell"})
    hidden, cell = layer(torch.ones(1, 1, 3))[1]
    recorded = {name: trials[0][0].tolist() for name, trials in probe.history.items()}
    assert recorded == {"hidden": hidden[0].tolist(), "cell": cell[0].tolist()}


def test_training_passes_pauses_and_steps_beyond_the_limit_are_left_out():
    layer = nn.ReLU()
    probe = ActivationProbe(layer, steps=2)
    layer(torch.tensor(1.0))
    probe.monitor_during_training = True
    probe.pause()
    layer(torch.tensor(2.0))
    probe.resume()
    for value in (3.0, 4.0, 5.0):
        layer(torch.tensor(value))
    assert probe.history == {"output": [[3, 4]]}


def test_evaluations_record_whole_trials_of_any_length(env):
    network = Network()
    probe = env.record_activations(network.layer)
    env.evaluate_policy(10, network)
    assert {len(trial) for trial in probe.history["cell"][1:]} == {4, 11}
    env.evaluate_policy(3, network)
    assert len(probe.history["cell"]) == 13


def test_replaced_probe_stops_recording(env):
    layer = nn.ReLU().eval()
    old = env.record_activations(layer)
    with pytest.warns(UserWarning, match="replaces"):
        new = env.record_activations(layer)
    layer(torch.ones(1))
    assert (old.step, new.step) == (0, 1)


def test_plot_shows_the_chosen_neurons(env):
    network = Network()
    history = env.record_activations(network.layer, "net").history["hidden"]
    with pytest.raises(KeyError, match="evaluation mode"):
        env.plot_activations("net", "hidden")
    env.evaluate_policy(4, network)
    _, axes = env.plot_activations("net", "hidden", neurons=[4, 1])
    assert len(axes[0].lines) == 4
    assert axes[0].lines[2].get_ydata()[1] == history[2][1][0, 4]
    _, axes = env.plot_activations("net", "hidden", neurons=3, mean=True, batch_dim=2)
    assert axes[0].lines[0].get_ydata()[0] == pytest.approx(np.mean([trial[0][0, 3] for trial in history]))
    for wrong, error, message in [
        ({"name": "nett"}, ValueError, "Did you mean 'net'"),
        ({"population": "hiden"}, KeyError, "Did you mean 'hidden'"),
        ({"neurons": 5}, ValueError, "0 to 4"),
        ({"batch_dim": 0}, ValueError, "batch_dim"),
    ]:
        with pytest.raises(error, match=message):
            env.plot_activations(**{"name": "net", "population": "hidden"} | wrong)


def test_layer_without_a_probe_is_named():
    with pytest.raises(NotImplementedError, match="Conv1d"):
        ActivationProbe(nn.Conv1d(1, 1, 1))
