"""Streams of whole trials from one task."""

from functools import cached_property
from typing import Any

import numpy as np

from neurogym_fast._base.errors import Notices, check_count
from neurogym_fast._batch.describing import MetadataDescriber
from neurogym_fast._batch.executor import Executor
from neurogym_fast._batch.full_trials import Take, Taken
from neurogym_fast._batch.plan_cache import Group
from neurogym_fast._batch.task_weights import add_weight_slots
from neurogym_fast._compiler.plan import NeedsLoop
from neurogym_fast._datasets.channels import channel_names
from neurogym_fast._datasets.conditions import Conditions
from neurogym_fast._datasets.env_checks import check_source, spaces_of, warn_if_slow
from neurogym_fast._datasets.keyword_check import KeywordCheck, Untrue, truthful
from neurogym_fast._datasets.packed import PackedTrials, padded_length
from neurogym_fast._datasets.periods import common_dt, present_dt, timed_periods
from neurogym_fast._datasets.resolver import as_env
from neurogym_fast._datasets.seeds import global_seed, mixed
from neurogym_fast._datasets.trial_batch import TrialBatch
from neurogym_fast._datasets.unseeded_draws import UnseededDraws
from neurogym_fast._random.stand_ins import Generators
from neurogym_fast._runtime.full_trials import Form
from neurogym_fast._template.template import Copy, Template

_WHOLE_TRIALS = 1  # sets these streams apart from others that are spawned from the same seed


def stream_key(seed: int | None, *stream: int) -> tuple[int, ...]:
    """Return the key of one of a seed's streams. None takes a fresh seed."""
    seed = None if seed is None else check_count("seed", seed, minimum=0)
    return tuple(np.random.SeedSequence(seed, spawn_key=(_WHOLE_TRIALS, *stream)).generate_state(3).tolist())


class TrialSource:
    """Draws consecutive trials from a private copy of a task, and keeps its plan. One thread may use it.

    Args:
        env: A task's id, a collection's name, a list of tasks, or an env.
        threads: The threads that render. None uses the available cores, for large batches.
        plan: False runs every trial in the Python loop, with the same results.

    Attributes:
        original: A copy of the env as it was given.
        spaces: The shape and dtype of one step of `ob`, and of `gt`.
        dt: Milliseconds per step, or None if the tasks differ in it.
    """

    def __init__(
        self,
        env: Any,
        env_kwargs: dict[str, Any] | None = None,
        threads: int | None = None,
        *,
        plan: bool = True,
    ) -> None:
        self.threads = None if threads is None else check_count("threads", threads)
        env = as_env(env, env_kwargs)
        check_source(env)
        if plan:
            warn_if_slow()
        self.original = Copy.of(env).clone()
        generators = Generators(reaches_outside=True)
        template = Template.build(self.original, generators)
        self.spaces = spaces_of(template)
        self.dt, self._periods = common_dt(template.env), timed_periods(template.env)
        self.executor = Executor(generators, [Group(template, [0])], self.spaces, MetadataDescriber(), plan)
        add_weight_slots(self.executor)
        self._longest: list[int] = []
        self._outside = UnseededDraws(self.original, Notices())
        self.is_seeded = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "engine" in state:  # as in a pickle of version 1
            self.executor, self._longest = vars(self).pop("engine").upgraded(), []

    @cached_property
    def check(self) -> KeywordCheck:
        return KeywordCheck(has_info=True, may_refuse=True)

    @cached_property
    def _channels(self) -> tuple[str, ...]:
        return channel_names(self.original.env)

    def renew_executor(self) -> None:
        """Forget that trials had no plan. Call `start` next."""
        template = self.executor.groups[0].template
        groups = [Group(template.with_layers(template), [0])]
        self.executor = Executor(self.executor.generators, groups, self.spaces, MetadataDescriber())

    def after_edits(self) -> None:
        """Take note that `original` and the executor have other settings."""
        self.check.after_edits()
        self.dt, self._periods = present_dt(self.executor), self._periods | timed_periods(self.original.env)

    def packed(self, seed: int | None, stream: int, n: int) -> PackedTrials:
        """Return the first `n` trials of a stream. They depend on nothing but the task and the arguments."""
        conditions = Conditions({}, check_count("n", n))
        self.start(seed, (check_count("stream", stream, minimum=0),), conditions)
        taken = self._take(conditions, Form.PACKED, None)
        ob, gt = (array[:, 0] for array in taken.arrays or ())
        return PackedTrials(ob, gt, taken.lengths, *taken.metadata, self.dt)

    def start(
        self,
        seed: int | None,
        stream: tuple[int, ...],
        conditions: Conditions,
        inherited: int | None = None,
        *,
        only_fresh: bool = False,
    ) -> None:
        """Go to the beginning of a stream. Without `seed`, take `inherited` and what `global_seed` gives."""
        key = stream_key(inherited if seed is None else seed, *stream)
        self._review(conditions)
        self.is_seeded = seed is not None or inherited is not None
        self._use(conditions)
        self.executor.start(key)
        if (
            seed is None
            and (drawn := global_seed(self.executor, inherited, only_fresh=only_fresh)) is not None
        ):
            self.executor.start(stream_key(mixed(inherited, drawn), *stream))

    def next_batch(self, conditions: Conditions, batch_first: bool, length: int | None = None) -> TrialBatch:
        """Return the stream's next trials, padded."""
        untrue = self._review(conditions)
        self._use(conditions)
        taken = self._take(conditions, Form.TRIAL_MAJOR if batch_first else Form.TIME_MAJOR, length)
        if taken.arrays is None:
            padded_length(taken.lengths, length)  # raises
        ob, gt = taken.arrays or []
        starts, ends, info = taken.metadata
        info = truthful(info, untrue) if untrue else info
        return TrialBatch(
            ob,
            gt,
            taken.lengths,
            starts,
            ends,
            info,
            self.dt,
            bool(batch_first),
            self._periods,
            self._channels,
        )

    def _review(self, conditions: Conditions) -> Untrue:
        if not conditions.first:
            return {}
        return self.check.review(conditions.first, conditions.varying, lambda: [self.original])

    def _use(self, conditions: Conditions) -> None:
        if conditions.first or self.executor.state.keywords:
            self.executor.plans.use_keywords(conditions.first, conditions.listed)
        self.executor.refresh()

    def _take(self, conditions: Conditions, form: Form, length: int | None) -> Taken:
        looped = self.executor.state.looped
        if not conditions.can_plan and 0 not in looped:
            reason = "A condition that differs between trials is neither a number nor one of a few texts."
            self.executor.fallback.take_over(NeedsLoop(0, reason))
        job = Take(
            self.executor, conditions.count, conditions.varying, form, length, self.threads, self._longest
        )
        taken = self._outside.run(job.run, watching=self.is_seeded and bool(looped))
        self._periods = self._periods.union(taken.metadata.starts)
        return taken
