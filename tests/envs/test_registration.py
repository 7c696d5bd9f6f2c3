import gymnasium as gym
import pytest

import neurogym_fast as ngym
from neurogym_fast.envs import registration
from neurogym_fast.envs.native.perceptualdecisionmaking import PerceptualDecisionMaking

TASK = "PerceptualDecisionMaking-v0"


class Mine(PerceptualDecisionMaking):
    pass


@pytest.fixture(autouse=True)
def registries_are_restored():
    saved = [(registry, dict(registry)) for registry in (gym.registry, registration._specs)]
    yield
    for registry, entries in saved:
        registry.clear()
        registry.update(entries)


@pytest.mark.parametrize("make", [ngym.make, gym.make])
@pytest.mark.parametrize("id_", [TASK, f"neurogym_fast/{TASK}", f"neurogym_fast:{TASK}"])
@pytest.mark.filterwarnings("error")
def test_make_gives_the_bare_task(make, id_):
    env = make(id_, dt=20)
    assert (type(env), env.dt) == (PerceptualDecisionMaking, 20)


def test_gymnasium_knows_every_id_with_and_without_the_namespace():
    for id_ in ngym.all_envs(psychopy=True, contrib=True, collections=True):
        assert gym.spec(id_) is gym.spec(f"neurogym_fast/{id_}")


def test_id_without_a_version_is_the_latest():
    for version in (0, 2):
        ngym.register(f"Mine-v{version}", entry_point=Mine, kwargs={"dt": 10 + version})
    assert ngym.make("Mine").dt == 12
    assert type(ngym.make("PerceptualDecisionMaking")) is PerceptualDecisionMaking


def test_taken_id_is_replaced_with_a_warning():
    with pytest.warns(UserWarning, match="replaces the old one"):
        ngym.register(TASK, entry_point=Mine)
    assert type(ngym.make(TASK)) is type(gym.make(TASK)) is Mine


@pytest.mark.parametrize("id_", ["Mine-v0", TASK])
@pytest.mark.filterwarnings("ignore:.*Overriding")
def test_task_registered_with_gymnasium_is_made_bare(id_):
    gym.register(id_, entry_point=Mine)
    assert type(ngym.make(id_)) is Mine


def test_time_limit_hides_no_attribute():
    env = ngym.make(TASK, max_episode_steps=2)
    env.timing = {**env.timing, "stimulus": 300}
    env.reset(seed=0)
    assert len(env.ob) == 5
    assert [env.step(0)[3] for _ in range(2)] == [False, True]
    assert gym.make(env.spec).spec.max_episode_steps == 2


@pytest.mark.parametrize(
    ("id_", "error"),
    [
        ("PerceptualDecisonMaking-v0", gym.error.NameNotFound),
        ("Perceptual Decision Making-v0", gym.error.NameNotFound),
        ("PerceptualDecisionMaking-v1", gym.error.VersionNotFound),
    ],
)
def test_unknown_id_gets_the_nearest(id_, error):
    with pytest.raises(error, match=f"Did you mean '{TASK}'"):
        ngym.make(id_)


@pytest.mark.parametrize("call", [ngym.make, ngym.register])
def test_id_must_be_text(call):
    with pytest.raises(TypeError, match="must be text"):
        call(Mine)


def test_register_needs_an_entry_point():
    with pytest.raises(ValueError, match="entry_point"):
        ngym.register("Mine-v0")


def test_id_may_be_given_under_either_keyword():
    ngym.register(id="Mine-v0", entry_point=Mine)
    assert type(ngym.make(id="Mine-v0")) is type(ngym.make(id_="Mine-v0")) is Mine


def test_all_envs_adds_each_group_on_request():
    native = set(ngym.all_envs())
    assert TASK in native
    assert "yang19.go-v0" in set(ngym.all_envs(collections=True)) - native
    for group in ("contrib", "psychopy"):
        assert {id_.partition(".")[0] for id_ in set(ngym.all_envs(**{group: True})) - native} == {group}


def test_unknown_tag_warns_with_the_nearest():
    assert TASK in ngym.all_envs("perceptual")
    with pytest.warns(UserWarning, match="Did you mean 'perceptual'"):
        assert ngym.all_envs("perceptul") == []
