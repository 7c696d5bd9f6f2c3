import random
import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import neurogym_fast as ngym
from neurogym_fast._check.balance import _is_uneven
from neurogym_fast.step_rules import FixateThenChoose
from neurogym_fast.utils.plotting import run_env

MANUAL = (Path(__file__).parents[2] / "docs" / "checking-a-task.md").read_text(encoding="utf-8")
EXCEPTIONS = {
    task: set(re.findall("`(.*?)`", kinds))
    for tasks, kinds in re.findall(r"^\| (`.*?) \| (.*?) \|", MANUAL.partition("## The built-in")[2], re.M)
    for task in re.findall("`(.*?)`", tasks)
}
GLOBAL = np.random.default_rng()


class Side(ngym.TrialEnv):
    """A sound task, with a method for each part that a test breaks."""

    step_rule = FixateThenChoose(hold="fixation", respond="decision")

    def __init__(self, cue=100):
        super().__init__(dt=100)
        self.timing = {"fixation": 100, "cue": cue, "decision": 200}
        self.rewards = {"abort": -0.1, "correct": 1.0, "fail": 0.0}
        self.observation_space = ngym.spaces.Box(-5, 5, shape=(3,))
        self.action_space = ngym.spaces.Discrete(4, name={"fixation": 0, "choice": [1, 2], "sure": 3})

    def draw(self):
        return self.rng.randint(2)

    def finish(self, trial):
        pass

    def _new_trial(self):
        trial = {"side": int(self.draw()), "luck": self.rng.rand()}
        self.add_period(["fixation", "cue", "decision"])
        self.add_ob(1, "cue", where=trial["side"])
        self.add_randn(0, 0.1, "cue")
        self.set_groundtruth(1 + trial["side"], "decision")
        self.finish(trial)
        return trial


def side(**methods):
    return type("Changed", (Side,), {"__module__": __name__, **methods})


def keeping(make, draw):
    def __init__(self):
        Side.__init__(self)
        self.own = make()

    return side(__init__=__init__, draw=draw)


def only(task, kind, n=40, **options):
    report = ngym.check_task(task, n, **options)
    assert [finding.kind for finding in report.findings] == [kind] and not report, report
    return report.findings[0]


@pytest.mark.parametrize("id_", [id_ for id_ in ngym.all_envs(None, True, True, True) if "yang19" not in id_])
def test_a_built_in_task_has_only_the_findings_that_the_manual_states(id_):
    small = {"win_kwargs": {"size": (16, 16)}} if "psychopy" in id_ else {}
    report = ngym.check_task(ngym.make(id_, **small), 12)
    assert {finding.kind for finding in report.findings} <= EXCEPTIONS.get(id_.removesuffix("-v0"), set()), (
        report
    )


def test_yang19_has_only_the_findings_that_the_manual_states():
    for finding in ngym.check_task(ngym.make_multitask("yang19"), 40).findings:
        assert finding.kind in EXCEPTIONS.get("yang19." + re.match(r"\((\w+)\)", finding.message)[1], ()), (
            finding
        )


def test_a_hidden_rule_is_ambiguous_until_it_is_called_latent():
    env = ngym.make("HierarchicalReasoning-v0")
    assert "rule=" in only(env, "ambiguous-inputs", 99).message
    assert ngym.check_task(env, 99, latent="rule")


def test_a_sound_task_has_neither_findings_nor_notes():
    report = ngym.check_task(Side, 100)
    assert report and str(report) == "Side: no findings."


@pytest.mark.parametrize("cue", [[50, 100], ("uniform", (80, 300)), lambda: 99.5])
def test_a_drawn_duration_that_rounds_to_nothing_is_found(cue):
    finding = only(Side, "empty-period", env_kwargs={"cue": cue}, ignore="ambiguous-inputs")
    assert "'cue'" in finding.message


def test_a_given_duration_that_rounds_to_nothing_is_found_but_a_duration_of_zero_is_meant():
    def add_period(self, period, duration=None, **where):
        Side.add_period(self, period, 30 if period == "fixation" else duration, **where)

    assert "'fixation' should last 30 ms" in only(side(add_period=add_period), "empty-period").message
    assert ngym.check_task(Side([0, 100]), 40, ignore="ambiguous-inputs")


@pytest.mark.parametrize(("value", "words"), [(np.nan, "is nan at step 3"), (7, "is 7 at step 3, but")])
def test_the_example_is_the_first_faulty_trial_even_where_play_never_gets_to_the_fault(value, words):
    def finish(self, trial):
        self.ob[3, 2] = value if trial["luck"] < 0.05 else 0

    finding = only(side(finish=finish), "bad-input", 100, seed=3)
    assert f"Input 2 {words}" in finding.message and finding.source == "correct play from seed 3"
    env = side(finish=finish)()
    env.seed(3)
    lucks = []
    env.finish = lambda trial: lucks.append(trial["luck"])
    run_env(env, num_trials=100, def_act="correct")
    faulty = np.flatnonzero(np.array(lucks[:100]) < 0.05)
    assert (finding.trial, finding.conditions["luck"]) == (faulty[0], lucks[faulty[0]])
    assert f"in {len(faulty)} of 100 trials" in finding.message


def test_a_label_beyond_the_actions_is_found():
    task = side(finish=lambda self, trial: self.set_groundtruth(3 + trial["side"], "decision"))
    assert "is 4, outside Discrete(4)" in only(task, "bad-label").message


def test_a_label_that_breaks_fixation_is_found():
    task = side(finish=lambda self, trial: self.set_groundtruth(1 + trial["side"]))
    assert "at step 0 is punished with -0.1" in only(task, "unpaid-label").message


def test_rewards_may_be_costs_or_carry_a_cost_for_each_step():
    costs = Side()
    costs.rewards, costs.r_tmax = {"abort": -1, "correct": 0, "fail": -1}, -1
    assert ngym.check_task(costs, 40)
    assert ngym.check_task(ngym.wrappers.ReactionTime(ngym.make("PerceptualDecisionMaking"), -0.01), 40)
    costs.rewards["fail"], costs.r_tmax = 0, 0
    assert "earns no reward" in only(costs, "unpaid-label").message


def test_a_task_without_step_is_checked_all_the_same():
    task = side(step_rule=None, finish=lambda self, trial: self.set_ob(9, "fixation"))
    assert only(task, "bad-input").source == "the env from seed 0"


def test_an_env_without_trials_has_its_observations_and_seed_checked():
    class Leaky(gym.ObservationWrapper):
        def observation(self, ob):
            return ob + np.float32(10 * np.random.rand())

    report = ngym.check_task(Leaky(gym.make("CartPole-v1")), 8)
    assert [finding.kind for finding in report.findings] == ["bad-input", "unseeded-draw"]


@pytest.mark.parametrize(
    ("methods", "words"),
    [
        ({"draw": lambda self: self.rng.rand() < 0.7}, "is 2 in 7"),
        ({"draw": lambda self: 0}, "is 1 in 100.0% of 1,000 trials, and 2 in 0.0%"),
        (
            {"finish": lambda self, trial: trial["luck"] < 0.8 and (self.gt.fill(0), self.ob.fill(0))},
            "0 in 8",
        ),
    ],
)
def test_unbalanced_labels_are_found_with_a_trial_of_the_frequent_one(methods, words):
    finding = only(side(**methods), "unbalanced-labels", 100, ignore="wrong-score")
    assert words[:-1] in finding.message
    batch = ngym.sample_trials(side(**methods), finding.trial + 1, seed=0)
    assert (
        f"is {batch.gt[-1, -1]} in" in finding.message
        and batch.info["luck"][-1] == finding.conditions["luck"]
    )


@given(st.integers(2, 40), st.integers(40, 50_000), st.integers(0, 2**32 - 1))
@settings(max_examples=200)
def test_fair_counts_are_never_called_uneven(answers, trials, seed):
    assert not _is_uneven(np.random.default_rng(seed).multinomial(trials, [1 / answers] * answers).tolist())


def test_the_two_trials_of_an_ambiguity_are_the_same_without_noise_and_differ_in_their_labels():
    task = side(
        finish=lambda self, trial: trial["luck"] < 0.1 and self.set_groundtruth(2 - trial["side"], "decision")
    )
    finding = only(task, "ambiguous-inputs", 60)
    pair = list(map(int, re.search(r"trials (\d+) and (\d+)", finding.message).groups()))
    batch = ngym.analysis.noise_free_trials(task, 60, seed=0, batch_first=True)
    assert (
        finding.trial == pair[0] and np.array_equal(*batch.ob[pair]) and not np.array_equal(*batch.gt[pair])
    )


def test_a_continuous_task_is_not_ambiguous_at_its_boundary_nor_for_a_faint_cue():
    def boundary(self, trial):
        self.set_ob([trial["luck"], 0, 0], "cue")
        self.set_groundtruth(1 + (trial["luck"] > 0.5), "decision")

    def faint(self, trial):
        self.set_ob([trial["luck"], 1e-4 * trial["side"], 0], "cue")

    assert ngym.check_task(side(finish=boundary), 200) and ngym.check_task(side(finish=faint), 200)


def test_zero_strength_is_usual_but_a_context_numbered_zero_is_not():
    def blank(levels):
        def finish(self, trial):
            trial["level"] = self.rng.choice(levels)
            self.ob *= trial["level"]

        return side(finish=finish)

    report = ngym.check_task(blank([0, 0.5, 2]), 100)
    assert report and "level=0" in report.notes[0]
    assert only(blank([0, 1]), "ambiguous-inputs", 100).conditions["level"] == 0


def test_a_collection_names_the_task_at_fault_and_needs_its_rule_inputs():
    class Anti(Side):
        def finish(self, trial):
            self.set_groundtruth(2 - trial["side"], "decision")

    assert ngym.check_task([Side(), Anti()], 40)
    assert only([Anti(), Side(50)], "empty-period", ignore="ambiguous-inputs").message.startswith("(Side) ")
    findings = ngym.check_task(ngym.make_multitask([Side(), Anti()], env_input=False), 40).findings
    assert findings and all(
        each.kind == "ambiguous-inputs" and "task_index=" in each.message for each in findings
    )


def captured():
    rng = np.random.default_rng()
    return side(draw=lambda self: rng.integers(2))


ENV_ONLY, NEITHER = "env.seed does not reach it, but datasets do", "Neither env.seed nor a dataset's seed"


@pytest.mark.parametrize(
    ("task", "source", "verdict"),
    [
        (side(draw=lambda self: np.random.randint(2)), "from np.random.", ENV_ONLY),
        (side(draw=lambda self: random.randrange(2)), "from Python's random.", ENV_ONLY),
        (side(draw=lambda self: GLOBAL.integers(2)), "from the global GLOBAL.", ENV_ONLY),
        (
            side(coin=random.Random(), draw=lambda self: self.coin.randrange(2)),
            "from Changed.coin.",
            ENV_ONLY,
        ),
        (keeping(lambda: np.random.default_rng(1), lambda self: self.own.integers(2)), "self.own.", ENV_ONLY),
        (keeping(random.Random, lambda self: self.own.randrange(2)), "from self.own.", NEITHER),
        (side(draw=lambda self: self.np_random.integers(2)), "self.np_random", "but reset(seed=...) does"),
        (captured(), "captured", NEITHER),
        (side(draw=lambda self: np.random.default_rng().integers(2)), "without a seed", NEITHER),
        (keeping(np.random.rand, lambda self: (self.rng.rand() + self.own) % 1 < 0.5), "__init__", NEITHER),
    ],
)
def test_an_unseeded_draw_is_named_with_the_seeds_that_miss_it(task, source, verdict):
    message = only(task, "unseeded-draw", 160, ignore="unbalanced-labels").message
    assert source in message and verdict in message


def test_the_env_and_the_global_generators_are_left_as_they_were():
    env = side(draw=lambda self: np.random.randint(2) ^ random.randrange(2))(cue=50)
    env.seed(1)
    before = np.random.get_state()[1].tolist(), np.random.get_state()[2], random.getstate()
    assert not ngym.check_task(env, 8)
    assert before == (np.random.get_state()[1].tolist(), np.random.get_state()[2], random.getstate())
    assert env.num_tr == 0 and env.rng.rand() == np.random.RandomState(1).rand()
    with pytest.warns(UserWarning, match="zero steps"):
        env.new_trial()


def test_a_monitor_saves_none_of_the_trials(tmp_path):
    assert ngym.check_task(ngym.wrappers.Monitor(Side(), interval=2, plot_create=True, save_dir=tmp_path), 8)
    assert not list(tmp_path.iterdir())


def test_padded_tasks_are_judged_by_their_own_actions():
    assert ngym.check_task(["ReadySetGo", "DelayMatchSample", "contrib.Detection"], 12)


def test_an_error_of_the_task_is_raised_with_its_trial():
    with pytest.raises(ZeroDivisionError) as raised:
        ngym.check_task(side(finish=lambda self, trial: 1 / (7 - self.num_tr)), 40)
    assert "trial 6 of correct play" in raised.value.__notes__[0]


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"task": 3}, TypeError, "task must be"),
        ({"n": 0}, ValueError, "n must be"),
        ({"n": 10**9}, ValueError, "at most 100,000"),
        ({"seed": -1}, ValueError, "seed must be"),
        ({"ignore": ["bad-lable"]}, ValueError, "Did you mean 'bad-label'"),
        ({"latent": "sid"}, KeyError, "has luck, side. Did you mean 'side'"),
    ],
)
def test_a_bad_argument_is_named(arguments, error, words):
    with pytest.raises(error, match=words):
        ngym.check_task(**{"task": Side, "n": 4} | arguments)
