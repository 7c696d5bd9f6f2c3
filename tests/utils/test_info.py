import gymnasium as gym
import pytest

import neurogym_fast as ngym
from neurogym_fast.utils import info
from neurogym_fast.wrappers import Noise

TASK = "PerceptualDecisionMaking-v0"


@pytest.mark.parametrize(
    ("show", "listed"),
    [
        (info.show_all_tasks, ngym.all_envs),
        (lambda: info.show_all_tasks("perceptual"), lambda: ngym.all_envs("perceptual")),
        (info.show_all_wrappers, ngym.all_wrappers),
        (info.show_all_tags, ngym.all_tags),
    ],
)
def test_lists_are_printed_without_any_logging_set_up(show, listed, capsys):
    show()
    assert [line.strip() for line in capsys.readouterr().out.splitlines()[1:]] == listed()


@pytest.mark.parametrize(
    ("subject", "words"),
    [
        (lambda: TASK, "jneurosci.org"),
        (lambda: Noise(ngym.make(TASK)), "jneurosci.org"),
        (lambda: "yang19.go-v0", "Reward structure"),
        (lambda: "SideBias-v0", "block_dur"),
        (lambda: gym.make("CartPole-v1"), "CartPoleEnv"),
    ],
)
def test_show_info_prints_the_documentation(subject, words, capsys):
    info.show_info(subject())
    assert words in capsys.readouterr().out


def test_show_info_suggests_the_nearest_id():
    with pytest.raises(ValueError, match="Did you mean 'Noise-v0'"):
        info.show_info("Noize-v0")


def test_show_info_refuses_other_objects():
    with pytest.raises(TypeError, match="not 3"):
        info.show_info(3)
