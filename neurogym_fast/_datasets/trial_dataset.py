"""Endless batches of whole trials."""

import os
from typing import Any, Literal, Self

import gymnasium as gym

from neurogym_fast._base.errors import check_choice, check_count, check_limit
from neurogym_fast._base.forks import Lock, one_at_a_time
from neurogym_fast._batch import checkpoints
from neurogym_fast._datasets.conditions import Conditions
from neurogym_fast._datasets.followers import Followers
from neurogym_fast._datasets.resolver import as_env
from neurogym_fast._datasets.seeds import global_seed, inherited_seed, mixed
from neurogym_fast._datasets.trial_batch import TrialBatch
from neurogym_fast._datasets.trial_source import TrialSource, stream_key

__all__ = ["TrialDataset"]


class TrialDataset:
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

    def __init__(
        self,
        env: str | gym.Env | list[str | gym.Env],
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
        check_choice("engine", engine, ("auto", "eager"))
        if "seq_len" in conditions:
            raise TypeError(
                "A TrialDataset never cuts trials, so it has no seq_len. Pass length to pad them."
            )
        self.batch_size = check_count("batch_size", batch_size)
        self.length = None if length is None else check_count("length", length)
        self.max_batch = check_limit("max_batch", max_batch)
        self.batch_first = batch_first
        self._conditions = Conditions(conditions, self.batch_size)
        self._may_plan = engine == "auto"
        env = as_env(env, env_kwargs)
        self._source = TrialSource(env, None, threads, plan=self._may_plan)
        self._source.engine.check_fits((self.batch_size, self.length or 1))
        self._i_batch, self._lock, self._followers = 0, Lock(), Followers()
        self._start(seed, inherited_seed(env) if seed is None else None)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"_followers": Followers()} | state)

    @one_at_a_time
    def seed(self, seed: int | None = None) -> None:
        """Start again from the first batch of this seed. None takes a fresh one."""
        self._start(seed)
        self._followers.tell("reseeded", self._root_seed)

    @property
    def _root_seed(self) -> int:
        """A number that fixes the batches, also where the user has given no seed."""
        return mixed(self._source.engine.key) if self._seed is None else self._seed

    def _start(self, seed: int | None, inherited: int | None = None, *, only_fresh: bool = False) -> None:
        self._source.start(seed, (0,), self._conditions, inherited, only_fresh=only_fresh)
        self._seed, self._process = None if seed is None else int(seed), os.getpid()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> TrialBatch:
        return self()

    @one_at_a_time
    def __call__(self, **conditions: Any) -> TrialBatch:
        """Return the next batch. Keywords are conditions for it alone, on top of the dataset's own."""
        if self.max_batch is not None and self._i_batch >= self.max_batch:
            self._i_batch = 0
            raise StopIteration
        if self._seed is None and self._process != os.getpid():
            self._start(None, only_fresh=True)  # a forked or unpickled worker would repeat its parent
        elif self._seed is None and (drawn := global_seed(self._source.engine, only_fresh=True)) is not None:
            self._source.engine.change_key(stream_key(drawn, 0))
        wanted = self._conditions
        if conditions or wanted.count != self.batch_size:
            wanted = Conditions(wanted.given | conditions, check_count("batch_size", self.batch_size))
        batch = self._source.next_batch(wanted, self.batch_first, self.length)
        self._i_batch += 1
        return batch

    @property
    def engine(self) -> Literal["planned", "eager"]:
        """Whether trials come from a compiled plan, or run in Python."""
        return "eager" if self._source.engine.looped else "planned"

    @property
    def engine_reason(self) -> str | None:
        """Why trials run in Python, with the line to change. None when they are planned."""
        return self._source.engine.reason

    @one_at_a_time
    def state_dict(self) -> dict[str, Any]:
        """Return where the dataset stands. JSON can hold it, unless a task keeps objects between trials."""
        own = {"seed": self._seed, "batch": self._i_batch}
        return checkpoints.save(self._source.engine, "TrialDataset", own)

    @one_at_a_time
    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on with the trial that would have come next, in a dataset that was built the same way.

        A state that holds bytes is unpickled, which can run code, so load only such states as you trust.
        """
        with checkpoints.reading(state, "TrialDataset") as own:
            seed, batch = own["seed"], int(own["batch"])
            self._source.engine = checkpoints.restored(self._source.engine, state, self._may_plan)
        self._seed, self._i_batch, self._process = seed, batch, os.getpid()
        self._source.is_seeded = seed is not None
