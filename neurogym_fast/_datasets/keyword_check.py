"""Telling of keywords that have no effect, and keeping them out of `info`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from neurogym_fast._base.errors import suggestion, warn
from neurogym_fast._batch.full_trials import value_at
from neurogym_fast._batch.metadata import TASK_INDEX
from neurogym_fast._batch.missing import with_gaps
from neurogym_fast._batch.task_weights import weights_holder
from neurogym_fast._datasets.keyword_effects import Experiment, Finding, Keywords, are_equal
from neurogym_fast._task.helpers import NUMBER
from neurogym_fast._template.template import Copy

Untrue = dict[str, np.ndarray]  # by keyword and task, whether the trial dict repeats a value that it ignores

_CONTROL = "a keyword that no task has"
_VERDICTS_KEPT = 256
_GOLDEN = (5**0.5 - 1) / 2


class _Verdict(NamedTuple):
    untrue: np.ndarray
    complaint: str | None
    is_lasting: bool = True  # otherwise it rests on a user's code, which may read globals


class KeywordCheck:
    """Remembers what each keyword of `new_trial` does in one env.

    Args:
        has_info: Whether the caller hands out `info`, and so needs a verdict for each task of a schedule.
        may_refuse: Whether to raise an error for a condition that a built-in task has, but cannot be given.
            Otherwise that is a warning too, as it must be wherever NeuroGym takes the same call.
    """

    def __init__(self, has_info: bool, may_refuse: bool) -> None:
        self._has_info, self._may_refuse = has_info, may_refuse
        self._working: set[tuple[str, type]] = set()  # a task may use a number, and ignore text
        self._idle: set[str] = set()
        self._verdicts: dict[Any, _Verdict] = {}
        self._told: set[str] = set()

    def start_over(self) -> None:
        """Serve another call of a function, which knows nothing of earlier ones."""
        if self._told:
            self._told.clear()
            self._verdicts = {case: each for case, each in self._verdicts.items() if each.is_lasting}

    def after_edits(self) -> None:
        """Forget the verdicts that would go on hiding a keyword that the edited task may use."""
        if self._has_info:
            self._verdicts = {
                case: verdict
                for case, verdict in self._verdicts.items()
                if not (verdict.complaint and verdict.untrue.any())
            }

    def review(
        self, first: dict[str, Any], varying: dict[str, Any], envs: Callable[[], list[Copy]]
    ) -> Untrue:
        """Warn of the keywords that change nothing. `envs` gives the forms that the env has in a batch."""
        untrue: Untrue = {}
        if self._working.issuperset(zip(first, map(type, first.values()))):  # noqa: B905
            return untrue
        experiments: list[Experiment] = []

        def keywords(trial: int) -> dict[str, Any]:
            place = trial // 2 * _GOLDEN % 1  # spreads the trials over a grid of conditions
            return first | {name: value_at(each, int(place * len(each))) for name, each in varying.items()}

        for name in first:
            if (name, type(first[name])) in self._working:
                continue
            if name == TASK_INDEX and all(weights_holder(env.env) is not None for env in envs()):
                self._working.add((name, type(first[name])))
                continue
            verdict = self._verdicts.get(self._case(name, first))
            if verdict is None:
                experiments = experiments or [Experiment(env) for env in envs()]
                if (verdict := self._judge(name, keywords, experiments)) is None:
                    continue
                if len(self._verdicts) >= _VERDICTS_KEPT:
                    self._verdicts.clear()
                self._verdicts[self._case(name, first)] = verdict
            untrue[name] = verdict.untrue
            if verdict.complaint and name not in self._told:
                warn(verdict.complaint)
                self._told.add(name)
        return untrue

    def _case(self, name: str, keywords: dict[str, Any]) -> tuple[Any, ...]:
        """Another keyword may switch this one on, by being there, by its text or by not being zero."""
        return (
            name,
            type(keywords[name]),
            *(
                (other, value if isinstance(value, str) else isinstance(value, int | float) and not value)
                for other, value in keywords.items()
                if other != name and other not in self._idle
            ),
        )

    def _judge(self, name: str, keywords: Keywords, experiments: list[Experiment]) -> _Verdict | None:
        """Return None for a keyword that works, or that the task itself will refuse."""
        findings: list[Finding] = []
        for experiment in experiments:
            findings = []
            for finding in experiment.observe(name, keywords):
                if finding.has_failed:
                    return None
                findings.append(finding)
                if finding.has_effect and not self._has_info:
                    break
            if any(finding.has_effect for finding in findings):
                untrue = np.array([each.is_echoed and not each.has_effect for each in findings])
                self._idle.discard(name)
                if self._has_info and untrue.any():
                    return _Verdict(untrue, None)
                self._working.add((name, type(keywords(0)[name])))
                return None
        self._idle.add(name)
        return self._without_effect(name, keywords(0)[name], findings, experiments[-1])

    def _without_effect(
        self, name: str, value: Any, findings: list[Finding], experiment: Experiment
    ) -> _Verdict:
        layers = [layer for task in experiment.tasks for layer in experiment.layers(task)]
        trials = [trial for finding in findings for trial in finding.own]
        own = [trial[name] for trial in trials if trial.get(name) is not None]
        periods = set().union(*(finding.periods for finding in findings))
        is_timed = any(name in (vars(layer).get("timing") or ()) for layer in layers)
        is_setting = any(name in vars(layer) for layer in layers)
        is_built_in = all(finding.is_built_in for finding in findings)
        is_echoed = np.array([finding.is_echoed for finding in findings])

        is_true = False  # whether `info` may keep the value
        if own and is_built_in and is_echoed.any():
            is_true, cause = True, "with these settings, nothing that depends on it is shown."
        elif own and (is_setting or not is_echoed.any() or not all(are_equal(own[0], x) for x in own)):
            cause = "the task decides that value by itself. Select trials by their info instead."
        elif name in periods or is_timed:
            cause = "the task takes no such duration from a keyword. Put it in timing, in env_kwargs."
        elif is_setting:
            cause = "it is a setting of the task. Settings go in env_kwargs, or in Dataset.update."
        else:
            known = {key for trial in trials for key in trial if key != name} | periods
            cause = f"the task has no condition {name!r}.{suggestion(name, known)}"
            if is_true := bool(is_echoed.any()) and not is_built_in:
                if not own and not any(_CONTROL in trial for trial, _ in experiment.sample(**{_CONTROL: 0})):
                    return _Verdict(np.zeros_like(is_echoed), None)  # a label that the task asks for by name
                cause += " It is only recorded, as a label."
        seen = "" if is_built_in else f" in {sum(finding.trials for finding in findings):,} test trials"
        complaint = (
            f"The keyword {name!r} has no effect{seen}: {cause} ngym.settable_conditions(env) lists the "
            "keywords that have one."
        )
        is_duration = name in periods and isinstance(value, NUMBER)
        is_denied = any(finding.is_contradicted for finding in findings) if own else is_duration
        if self._may_refuse and is_built_in and is_denied:
            raise ValueError(complaint)
        untrue = is_echoed & (not is_true)
        return _Verdict(untrue, complaint, is_lasting=is_built_in or not untrue.any())


def truthful(info: dict[Any, np.ndarray], untrue: Untrue) -> dict[Any, np.ndarray]:
    """Return `info` without the values that trials have merely repeated."""
    info = dict(info)
    for name, tasks in untrue.items():
        if name not in info or not tasks.any():
            continue
        values = info[name]
        missing = np.ma.getmaskarray(values).copy()
        missing[... if len(tasks) == 1 else tasks.take(np.asarray(info[TASK_INDEX]))] = True
        if missing.all():
            del info[name]
        else:
            data = np.array(values)
            data[missing] = np.zeros((), data.dtype)
            info[name] = with_gaps(data, missing)
    return info
