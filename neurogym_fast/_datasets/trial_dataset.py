"""Endless batches of whole trials."""

import os
from typing import Any, Literal

from neurogym_fast._base.errors import check_count, check_limit
from neurogym_fast._base.forks import one_at_a_time
from neurogym_fast._batch.executor import Executor
from neurogym_fast._batch.full_trials import checked_bytes
from neurogym_fast._datasets.base import Changes, DatasetBase
from neurogym_fast._datasets.conditions import Conditions
from neurogym_fast._datasets.env_checks import check_source
from neurogym_fast._datasets.handed_out import HandedOut
from neurogym_fast._datasets.resolver import EnvSource, as_env
from neurogym_fast._datasets.seeds import inherited_seed, mixed
from neurogym_fast._datasets.trial_batch import TrialBatch
from neurogym_fast._datasets.trial_source import TrialSource, stream_key
from neurogym_fast._runtime.columns import TRIAL
from neurogym_fast._template.template import Copy

__all__ = ["TrialDataset"]


class TrialDataset(DatasetBase):
    """Batches of whole trials. Call it, or iterate over it, for the next `TrialBatch`.

    The trials form one sequence through all batches, so blocks and schedules carry on from one to the next.

    Args:
        env: A task's id, a collection's name, a list of tasks, or an env, which is left as it is.
        env_kwargs: Keywords for `make`, when tasks are given by name.
        batch_size: The trials in a batch.
        length: Pad all batches to this many steps. A longer trial is an error. By default each batch is as
            long as its longest trial.
        max_batch: The batches after which iteration stops. It can then start again, with new trials.
        batch_first: Put trials on the first axis and steps on the second, in place of the reverse.
        seed: Fixes all batches, on any number of threads. With None, it follows a seed that `env` was
            given, or `np.random.seed` if the task draws from `np.random`; else each process draws its own.
        threads: The threads that render a batch. None uses the available cores, for large batches.
        engine: "eager" runs `new_trial` in Python for every trial. The batches are the same.
        **conditions: Keywords for `new_trial`, as in `sample_trials`, for every batch.
    """

    _FORMAT = "TrialDataset"

    def __init__(
        self,
        env: EnvSource,
        env_kwargs: dict[str, Any] | None = None,
        batch_size: int = 1,
        *,
        length: int | None = None,
        max_batch: int | None = None,
        batch_first: bool = False,
        seed: int | None = None,
        threads: int | None = None,
        engine: Literal["auto", "eager"] = "auto",
        **conditions: Any,
    ) -> None:
        super().__init__(batch_size, batch_first, engine)
        if "seq_len" in conditions:
            raise TypeError(
                "A TrialDataset never cuts trials, so it has no seq_len. Pass length to pad them."
            )
        self.length = None if length is None else check_count("length", length)
        self.max_batch = check_limit("max_batch", max_batch)
        self._conditions = Conditions(conditions, self.batch_size)
        env = as_env(env, env_kwargs)
        self._source = TrialSource(env, None, threads, plan=self._may_plan)
        checked_bytes(self._source.spaces, self.batch_size * (self.length or 1))
        self._start(seed, inherited_seed(env) if seed is None else None)

    @property
    def _executor(self) -> Executor:
        return self._source.executor

    @_executor.setter
    def _executor(self, executor: Executor) -> None:
        self._source.executor = executor

    @property
    def _original(self) -> Copy:  # type: ignore[override]
        return self._source.original

    @property
    def env(self) -> Any:
        """A copy of the task. An edit to it applies from the next batch on, and playing it has no effect."""
        return self._hand_out(0)

    @env.setter
    def env(self, env: Any) -> None:
        self._replace([env])

    @one_at_a_time
    def _replace(self, envs: list[Any]) -> None:
        (env,), earlier = envs, self._executor.state
        check_source(env)
        source = TrialSource(env, None, self._source.threads, plan=self._may_plan)
        source.start(self._root_seed, (0,), self._conditions)
        source.executor.start(earlier.key, earlier.cursors.item(0, TRIAL) + 1)
        source.is_seeded = self._source.is_seeded
        is_own = any(env is each.copy.env for each in self._handed_out.values())
        self._source, self._handed_out = source, {0: HandedOut(Copy.of(env))}
        if self._seed is None and not is_own and (seed := inherited_seed(env)) is not None:
            source.start(None, (0,), self._conditions, seed)
        self._followers.tell("replaced", envs)

    def _apply_edits(self) -> None:
        for each in self._handed_out.values():
            if edits := each.edits():
                self._edit([([0], edits, each.copy)])
            if each.seed is not None:
                seed, each.seed = mixed(each.seed), None
                self._start_stream(seed)
                self._followers.tell("reseeded", seed)

    def _after_edits(self, changes: Changes) -> None:
        self._source.is_seeded = self._source.is_seeded if changes else self._seed is not None
        self._source.after_edits()

    def _start(self, seed: int | None, inherited: int | None = None, *, only_fresh: bool = False) -> None:
        self._apply_edits()
        self._start_stream(seed, inherited, only_fresh)
        self._seed_handed_out()

    def _start_stream(self, seed: int | None, inherited: int | None = None, only_fresh: bool = False) -> None:
        self._source.start(seed, (0,), self._conditions, inherited, only_fresh=only_fresh)
        self._seed, self._process = None if seed is None else int(seed), os.getpid()

    def _change_seed(self, seed: int) -> None:
        self._executor.change_key(stream_key(seed, 0))

    def __next__(self) -> TrialBatch:
        return self()

    @one_at_a_time
    def __call__(self, **conditions: Any) -> TrialBatch:
        """Return the next batch. Keywords are conditions for it alone, on top of the dataset's own."""
        if self.max_batch is not None and self._i_batch >= self.max_batch:
            self._i_batch = 0
            raise StopIteration
        if self._seed is None:
            self._follow_process_and_global()
        if self._handed_out:
            self._apply_edits()
        wanted = self._conditions
        if conditions or wanted.count != self.batch_size:
            wanted = Conditions(wanted.given | conditions, check_count("batch_size", self.batch_size))
        batch = self._source.next_batch(wanted, self.batch_first, self.length)
        self._i_batch += 1
        return batch
