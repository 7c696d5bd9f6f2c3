"""The step rules of `_task/rules.pyx` in plain Python. They are never run, only traced.

A vector env needs them for a task with a rule under a wrapper that has its own `step`.
"""

import math
from types import SimpleNamespace

import numpy as np

from neurogym_fast._compiler.tracer.values import Function, Value
from neurogym_fast._task import rules
from neurogym_fast._task.helpers import OBNOW, snap
from neurogym_fast._task.stepping import read_action

Outcome = tuple[float, bool]  # the reward, and whether the trial ends
_NOTHING: Outcome = 0.0, False


def settings_of(rule: rules.StepRule) -> SimpleNamespace:
    return SimpleNamespace(periods=rule.periods, **rule._arguments())


def step(model: Function, rule: Value, task: Value, action: Value) -> tuple[Value, ...]:
    choice = action if isinstance(action, int) else read_action(action, task.action_space).ravel()
    is_single = isinstance(action, np.ndarray) and action.dtype == np.float32
    scene = SimpleNamespace(
        task=task, actions=[choice] if isinstance(action, int) else choice, is_single=is_single
    )
    scene.action, scene.rule = scene.actions[0], rule
    reward, ends = model(scene)
    return OBNOW, reward, False, False, {"new_trial": ends} | ({"gt": task.gt_now} if task._has_gt else {})


def _label(s: Value, component: int = 0) -> float:
    gt: Value = s.task.gt_now if s.task._has_gt else None
    return float(gt[component] if isinstance(gt, np.ndarray) else gt)


def _is_in(s: Value, periods: Value) -> bool:
    return any(s.task.in_period(name) for name in ([periods] if isinstance(periods, str) else periods or ()))


def _is_last_step(task: Value) -> bool:
    return snap(snap(task.t + task.dt, task.dt) + task.dt, task.dt) > task.tmax


def _correct(s: Value) -> float:
    return float(s.task.rewards["correct"])


def _reward(s: Value, name: str) -> float:
    return float(s.task.rewards.get(name, 0))


def _pay(s: Value, is_right: Value) -> float:
    return _correct(s) if is_right else _reward(s, "fail")


def _share(reward: float, worst: float, best: float) -> float:
    return 1.0 if best == worst else (reward - worst) / (best - worst)


def _break_fixation(s: Value) -> Outcome:
    return _reward(s, "abort"), bool(getattr(s.task, "abort", 0) != 0)


def _judge(s: Value, is_right: Value) -> Outcome:
    s.task.performance = float(is_right)
    return _pay(s, is_right), True


def _choose(s: Value) -> Outcome:
    return _judge(s, s.action == _label(s))


def _fixating(s: Value, answer: Function, hold: Value, respond: Value) -> Outcome:
    if s.action == 0:
        return _NOTHING
    if _is_in(s, hold):
        return _break_fixation(s)
    if respond is None or _is_in(s, respond):
        return answer(s)
    return _break_fixation(s) if hold is None else _NOTHING


def _with_answer(answer: Function) -> Function:
    return lambda s: _fixating(s, answer, s.rule.hold, s.rule.respond)


def _fixate_then_choose(s: Value) -> Outcome:
    if s.rule.withhold and s.action == 0 and _is_last_step(s.task) and _label(s) == 0:
        s.task.performance = 1.0
    return _fixating(s, _choose, s.rule.hold, s.rule.respond)


def _choose_or_opt_out(s: Value) -> Outcome:
    if s.action != s.task.sure_action:
        return _choose(s)
    if s.task.trial["wager"] == 0:
        return _reward(s, "abort"), True
    reward = float(s.task.rewards["sure"])
    s.task.performance = _share(reward, _reward(s, "fail"), _correct(s))
    return reward, True


def _choose_by_value(s: Value) -> Outcome:
    options = range(1, s.rule.options + 1)
    for option in options:
        if s.action == option:
            reward = float(s.task.payoffs[option])
            others = [float(s.task.payoffs[other]) for other in options if other != option]
            s.task.performance = float(reward > max([-math.inf, *others]))
            return reward, True
    return _NOTHING


def _respond_on_time(s: Value) -> Outcome:
    error, tolerance = abs(float(s.task.t) - float(s.task.target_time)), float(s.task.tolerance)
    reward, _ = _judge(s, error <= tolerance)
    return reward * max(math.pow(1 - error / tolerance, 1.5), 0.1) if 0 < error <= tolerance else reward, True


def _respond_now(s: Value) -> Outcome:
    if s.action != _label(s):
        return _reward(s, "fail"), False
    s.task.performance = 1.0
    return _correct(s), False


def _respond_throughout(s: Value) -> Outcome:
    rule = s.rule
    if s.action == 0 and not _is_in(s, rule.hold) and (rule.respond is None or _is_in(s, rule.respond)):
        return _respond_now(s)
    return _fixating(s, _respond_now, rule.hold, rule.respond)


def _second_answer(s: Value) -> Outcome:
    outcome = _choose(s)
    if not s.task.first_answer > 0:
        s.task.performance = 0.0
    return outcome


def _choose_twice(s: Value) -> Outcome:
    if s.action == 0 or not _is_in(s, s.rule.first):
        return _fixating(s, _second_answer, None, s.rule.second)
    is_right = s.action == _label(s)
    if s.task.first_answer == 0:
        s.task.first_answer = 1.0 if is_right else -1.0
    return _pay(s, is_right), False


def _declare_then_choose(s: Value) -> Outcome:
    if _is_in(s, s.rule.first):
        s.task.chose_correct_rule = float(s.action == _label(s))
        return _NOTHING
    return _fixating(
        s, lambda s: _judge(s, s.action == _label(s) and s.task.chose_correct_rule != 0), None, s.rule.second
    )


def _steer(s: Value) -> Outcome:
    task, turn = s.task, int(s.action == 1) - int(s.action == 2)
    task.state = angle = (float(task.state) + s.rule.turn * turn) % math.tau
    if not _is_in(s, s.rule.periods):
        return _NOTHING
    best, worst, apart = _correct(s), _reward(s, "fail"), abs(angle - _label(s)) % math.tau
    reward = max(best - min(apart, math.tau - apart), worst)
    task.performance = float(task.performance) + _share(reward, worst, best) / float(task.dec_per_dur)
    return reward, False


def _choose_at_end(s: Value) -> Outcome:
    if not _is_last_step(s.task):
        return _NOTHING
    labels = np.array([_label(s, option) for option in range(s.rule.options)])
    return _judge(s, labels[np.argmax(s.actions[: s.rule.options])] == labels.max())


def _go_with_value(s: Value) -> Outcome:
    rule, go = s.rule, s.action
    holds = _is_in(s, rule.hold)
    if holds or not (rule.respond is None or _is_in(s, rule.respond)):
        return _break_fixation(s) if go >= 0 and (holds or rule.hold is None) else _NOTHING
    if not go > 0:
        return _NOTHING
    worst, error = _reward(s, "fail"), abs(float(s.actions[1]) - _label(s, 1))
    kind: Value = np.float32 if s.is_single else float
    penalty = kind(math.pow(float(kind(1) + kind(error)), 2.0))
    s.task.performance = float(kind(1) / penalty)
    return float(kind(worst) + kind(_correct(s) - worst) / penalty), True


MODELS: dict[type, Function] = {
    rules.FixateThenChoose: _fixate_then_choose,
    rules.ChooseOrOptOut: _with_answer(_choose_or_opt_out),
    rules.ChooseByValue: _with_answer(_choose_by_value),
    rules.RespondOnTime: _with_answer(_respond_on_time),
    rules.RespondThroughout: _respond_throughout,
    rules.ChooseTwice: _choose_twice,
    rules.DeclareThenChoose: _declare_then_choose,
    rules.Steer: _steer,
    rules.ChooseAtEnd: _choose_at_end,
    rules.GoWithValue: _go_with_value,
    rules.IgnoreActions: lambda s: _NOTHING,
}
