"""Supervised datasets of trials."""

import copy
import math
import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np

from neurogym_fast._base.errors import check_choice, check_count, check_fits, check_limit
from neurogym_fast._base.forks import one_at_a_time
from neurogym_fast._batch.column_state import COLUMN_BYTES
from neurogym_fast._batch.describing import MetadataDescriber
from neurogym_fast._batch.editing import group_by_edits
from neurogym_fast._batch.executor import Executor
from neurogym_fast._batch.outputs import Describer
from neurogym_fast._batch.plan_cache import Group
from neurogym_fast._batch.streams import Covering, fill, fill_described
from neurogym_fast._batch.task_weights import add_weight_slots
from neurogym_fast._datasets.base import Changes, DatasetBase
from neurogym_fast._datasets.env_checks import check_source, spaces_of, warn_if_slow
from neurogym_fast._datasets.handed_out import HandedOut
from neurogym_fast._datasets.keyword_check import KeywordCheck, truthful
from neurogym_fast._datasets.periods import present_dt, timed_periods
from neurogym_fast._datasets.resolver import EnvSource, as_env
from neurogym_fast._datasets.seeds import global_seed, inherited_seed, mixed
from neurogym_fast._datasets.step_details import StepDetails
from neurogym_fast._datasets.trial_fit import Verdicts
from neurogym_fast._datasets.unseeded_draws import UnseededDraws
from neurogym_fast._random.stand_ins import Generators
from neurogym_fast._runtime import threads as _threads
from neurogym_fast._runtime.buffers import Buffers
from neurogym_fast._runtime.columns import TRIAL
from neurogym_fast._template.inspection import same
from neurogym_fast._template.template import Copy, Template

__all__ = ["Dataset"]


class Dataset(DatasetBase):
    """Endless batches of (inputs, target) for supervised learning. Call it, or iterate over it.

    Each column of a batch is a run of consecutive trials, and continues in the next batch unless the
    columns restart. A batch belongs to the caller, and is never overwritten.

    Args:
        env: A task's id, a collection's name such as "yang19", a list of tasks, or an env. The Dataset works
            on copies, and leaves it as it is.
        env_kwargs: Keywords for `make`, when tasks are given by name.
        batch_size: The number of columns.
        seq_len: The steps in a batch. The default is 1000.
        max_batch: The batches after which iteration stops. It can then start again.
        batch_first: Put columns on the first axis and steps on the second, in place of the reverse.
        cache_len: Sets how often the columns restart, as in NeuroGym: after about this many steps.
        seed: Fixes all batches, on any number of threads. With None, it follows a seed that `env` was
            given, or `np.random.seed` if the task draws from `np.random`; else each process draws its own.
        threads: The threads that render a batch. None uses the available cores, for large batches.
        restart: When all columns start a fresh trial. "batch" and "never" say so outright. "auto" keeps
            NeuroGym's interval, unless trials are longer than that and would lose their ends.
        engine: "eager" runs `new_trial` in Python for every trial. The batches are the same.
        details: Return a third item with each batch, a `StepDetails` with periods and conditions.

    Attributes:
        inputs_shape: The shape of a batch's inputs.
        target_shape: The shape of its target.
    """

    _FORMAT = "Dataset"

    def __init__(
        self,
        env: EnvSource,
        env_kwargs: dict[str, Any] | None = None,
        batch_size: int = 1,
        seq_len: int | None = None,
        max_batch: int | None = None,
        batch_first: bool = False,
        cache_len: int | None = None,
        *,
        seed: int | None = None,
        threads: int | None = None,
        restart: Literal["auto", "batch", "never"] = "auto",
        engine: Literal["auto", "eager"] = "auto",
        details: bool = False,
    ) -> None:
        if env_kwargs is not None and not isinstance(env_kwargs, dict):
            raise TypeError(f"env_kwargs must be a dict, not {env_kwargs!r}. Did you mean batch_size=...?")
        super().__init__(batch_size, batch_first, engine)
        self.seq_len = 1000 if seq_len is None else check_count("seq_len", seq_len)
        limit = check_limit("max_batch", max_batch)
        self.max_batch = int(1e31) if limit is None else limit
        self._given_cache_len = None if cache_len is None else check_count("cache_len", cache_len)
        self._given_threads = None if threads is None else check_count("threads", threads)
        self._restart = check_choice("restart", restart, ("auto", "batch", "never"))
        self._details = bool(details)
        self._periods: frozenset[str] = frozenset()
        self._generators = Generators(reaches_outside=True)
        self._column_seeds: dict[int, Any] = {}

        env = as_env(env, env_kwargs)
        check_source(env)
        if self._may_plan:
            warn_if_slow()
        self._original = Copy.of(env).clone()
        self._outside = UnseededDraws(self._original, self._notices)
        self._envs = _Envs(self)
        self._build([(self._original, range(self.batch_size))])
        self._start(seed, inherited_seed(env) if seed is None else None)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"_column_seeds": {}} | state)
        if "_engine" in state:  # as in a pickle of version 1
            self._executor = vars(self).pop("_engine").upgraded()

    def _build(self, sources: list[tuple[Copy, Sequence[int]]]) -> None:
        """Make the executor, given each env with its columns."""
        templates = [Template.build(source, self._generators) for source, _ in sources]
        spaces = spaces_of(templates[0])
        step_bytes = sum(math.prod(shape) * dtype.itemsize for shape, dtype in spaces)
        check_fits(
            self.batch_size * (self.seq_len * step_bytes + COLUMN_BYTES),
            f"A batch of {self.batch_size:,} columns and {self.seq_len:,} steps",
        )
        groups = [Group(template, rows) for template, (_, rows) in zip(templates, sources, strict=True)]
        axes = (self.batch_size, self.seq_len) if self.batch_first else (self.seq_len, self.batch_size)
        self._buffers = [Buffers((*axes, *shape), dtype) for shape, dtype in spaces]
        self.inputs_shape, self.target_shape = (list(buffers.shape) for buffers in self._buffers)
        nbytes = sum(buffers.nbytes for buffers in self._buffers)
        self._threads = self._given_threads or _threads.automatic_count(nbytes)
        describer = MetadataDescriber() if self._details else Describer()
        self._executor = Executor(self._generators, groups, spaces, describer, self._may_plan)
        add_weight_slots(self._executor)

        # NeuroGym fills a cache of this many steps, and starts afresh one batch before its end.
        values = sum(math.prod(shape) for shape, _ in spaces)
        steps = self._given_cache_len or int(1e5 / values / self.batch_size)
        self._cache_len = (1 + steps // self.seq_len) * self.seq_len
        self._verdicts = Verdicts()

    def _start(self, seed: int | None, inherited: int | None = None, *, only_fresh: bool = False) -> None:
        seed = None if seed is None else check_count("seed", seed, minimum=0)
        self._apply_edits()
        self._start_streams(seed, inherited)
        if (
            seed is None
            and (drawn := global_seed(self._executor, inherited, only_fresh=only_fresh)) is not None
        ):
            self._start_streams(None, mixed(inherited, drawn))
        self._seed_handed_out()

    def _start_streams(self, seed: int | None, inherited: int | None = None) -> None:
        self._seed, self._process = seed, os.getpid()
        self._column_seeds.clear()
        self._executor.plans.use_keywords({})
        root = inherited if seed is None else seed
        watching = root is not None and bool(self._executor.state.looped)
        self._outside.run(self._executor.start, _key_of(root), watching=watching)
        self._since_restart = 0
        self._choose_interval()

    def _change_seed(self, seed: int) -> None:
        self._executor.change_key(_key_of(seed))
        self._since_restart = 0

    def _choose_interval(self, like: int = 0) -> None:
        """Set the batches between restarts, or None for never."""
        usual = max(1, self._cache_len // self.seq_len - 1)
        self._interval = {"batch": 1, "never": None, "auto": usual}[self._restart]
        if self._restart != "auto":
            return
        keywords, steps = self._executor.state.keywords, usual * self.seq_len
        fits = self._verdicts.find(keywords)
        if fits is None:
            fits = self._executor.longest_trial(like, steps) <= steps
            self._verdicts.add(keywords, fits)
        if not fits:
            self._interval = None
            self._notices.warn(
                f"Some trials are longer than the {steps} steps after which NeuroGym would restart all "
                "columns, so their labels would never appear. Here the columns do not restart, and trials "
                "continue into the next batch. Raise seq_len, or choose restart='never' or 'batch'."
            )

    def __call__(self, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Return the next batch. Keywords go to `new_trial` for all trials of this batch."""
        return self.__next__(**kwargs) if kwargs else self.__next__()

    def __next__(self, **kwargs: Any) -> tuple[Any, ...]:
        with self._lock.lock:  # as `one_at_a_time` does, whose extra call would show in small batches
            if self._i_batch >= self.max_batch:
                self._i_batch = 0
                raise StopIteration
            executor = self._executor
            if self._seed is None:
                self._follow_process_and_global()
            executor.refresh()
            if self._handed_out:
                self._apply_edits()
            if kwargs or executor.state.keywords:
                self._use_keywords(kwargs)

            batch = ob, gt = self._buffers[0].take(), self._buffers[1].take()
            if self.batch_first:
                ob, gt = ob.swapaxes(0, 1), gt.swapaxes(0, 1)
            elif ob.nbytes + gt.nbytes > _threads.HUGE_BYTES:
                _threads.claim_pages(batch, self._threads)
            cut = self._interval is not None and self._since_restart + 1 >= self._interval
            job: Any = fill_described if self._details else fill
            if executor.state.looped:
                is_seeded = self._seed is not None
                covering = self._outside.run(job, executor, ob, gt, cut, self._threads, watching=is_seeded)
            else:
                covering = job(executor, ob, gt, cut, self._threads)
            self._since_restart = 0 if cut else self._since_restart + 1
            self._i_batch += 1
            return (*batch, self._step_details(covering, batch[1])) if self._details else batch

    @cached_property
    def _check(self) -> KeywordCheck:
        return KeywordCheck(has_info=self._details, may_refuse=False)

    def _variants(self) -> list[Copy]:
        """Return an env for each of the first few groups of columns."""
        handed_out = [self._handed_out.get(int(group.rows[0])) for group in self._executor.groups[:8]]
        return [each.copy if each else self._original for each in handed_out]

    def _use_keywords(self, keywords: dict[str, Any]) -> None:
        self._check.review(keywords, {}, self._variants)
        if not same(keywords, self._executor.state.keywords):
            self._restart_columns()
            self._executor.plans.use_keywords(copy.deepcopy(keywords))
            self._executor.refresh()
            self._choose_interval()

    def _step_details(self, covering: Covering, target: np.ndarray) -> StepDetails:
        envs, found = [group.template.env for group in self._executor.groups], covering.metadata
        self._periods = self._periods.union(found.starts, *map(timed_periods, envs))
        if untrue := self._check.review(self._executor.state.keywords, {}, self._variants):
            covering = covering._replace(metadata=found._replace(info=truthful(found.info, untrue)))
        return StepDetails(covering, self.batch_first, present_dt(self._executor), self._periods, target)

    def _settle(self) -> None:
        self._executor.refresh()
        super()._settle()

    def _layout(self) -> dict[str, Any]:
        names = ("batch_size", "seq_len", "_cache_len", "_restart", "_details")
        return {name.lstrip("_"): getattr(self, name) for name in names}

    def _position(self) -> dict[str, Any]:
        own = {"since_restart": self._since_restart, "interval": self._interval}
        return super()._position() | own | {"verdicts": self._verdicts.entries}

    def _attributes_at(self, position: dict[str, Any]) -> dict[str, Any]:
        own = {"_since_restart": position["since_restart"], "_interval": position["interval"]}
        return super()._attributes_at(position) | own | {"_verdicts": Verdicts(position["verdicts"])}

    @one_at_a_time
    def _cache(self, **kwargs: Any) -> None:
        """Restart all columns, as a refill of NeuroGym's cache does, with the seeds given since the last."""
        self._apply_edits()
        if self._column_seeds:  # of only some columns. The others must not repeat when these come again.
            self._use_column_seeds(self._seed)
        elif self._seed is None:
            self._follow_process_and_global()
        self._restart_columns()

    def _restart_columns(self) -> None:
        self._executor.restart()
        self._since_restart = 0

    @property
    def env(self) -> Any:
        """The copy of the task for column 0. Playing it does not move the Dataset's streams."""
        return self._envs[0]

    @env.setter
    def env(self, env: Any) -> None:
        self._envs[0] = env

    @property
    def envs(self) -> Sequence[Any]:
        """A copy of the task for each column. An edit to one applies to its column from the next batch on."""
        return self._envs

    @envs.setter
    def envs(self, envs: Sequence[Any]) -> None:
        envs = list(envs)
        if len(envs) != self.batch_size:
            raise ValueError(
                f"envs needs one env for each of the {self.batch_size} columns, not {len(envs)}."
            )
        for env in envs:
            check_source(env)
        own = {id(handed_out.copy.env) for handed_out in self._handed_out.values()}
        sources: dict[int, tuple[Copy, Any]] = {}
        for column, env in enumerate(envs):
            if id(env) not in sources:
                sources[id(env)] = Copy.of(env), []
            sources[id(env)][1].append(column)
        earlier = self._executor.state
        self._build(list(sources.values()))
        self._handed_out = {column: HandedOut(sources[id(env)][0]) for column, env in enumerate(envs)}
        self._executor.start(earlier.key, int(earlier.cursors[:, TRIAL].max()) + 1)
        self._since_restart = 0
        self._choose_interval()
        if (
            self._seed is None
            and (seed := inherited_seed(*(e for e in envs if id(e) not in own))) is not None
        ):
            self._start_streams(None, seed)
        self._followers.tell("replaced", envs)

    def _replace(self, envs: list[Any]) -> None:
        self.envs = envs

    def _apply_edits(self) -> None:
        edits = {column: found for column, each in self._handed_out.items() if (found := each.edits())}
        if list(edits) == [0] and self.batch_size > 1:
            self._notices.warn(
                f"An edit to dataset.env changes only column 0 of {self.batch_size}, as in NeuroGym. "
                "dataset.update(...) changes all columns."
            )
        if edits:
            self._edit([(rows, own, self._handed_out[rows[0]].copy) for rows, own in group_by_edits(edits)])
        for column, each in self._handed_out.items():
            if each.seed is not None:
                self._column_seeds[column], each.seed = each.seed, None
        if len(self._column_seeds) == self.batch_size:
            self._use_column_seeds()

    def _use_column_seeds(self, *more: Any) -> None:
        self._start_streams(mixed(sorted(self._column_seeds.items()), *more))
        self._followers.tell("reseeded", self._seed)

    def _after_edits(self, changes: Changes) -> None:
        self._check.after_edits()
        if not changes:
            return
        self._verdicts = Verdicts()
        if self._interval is not None or sum(len(rows) for rows, _, _ in changes) == self.batch_size:
            self._choose_interval(changes[0][0][0])


def _key_of(seed: int | None) -> tuple[int, ...]:
    return tuple(np.random.SeedSequence(seed).generate_state(3).tolist())


class _Envs(Sequence[Any]):
    """A list of a Dataset's envs, each of which is made when it is first asked for."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset

    def __len__(self) -> int:
        return self._dataset.batch_size

    def __iter__(self) -> Iterator[Any]:
        return map(self._dataset._hand_out, range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        return [self[i] for i in chosen] if isinstance(index, slice) else self._dataset._hand_out(chosen)

    def __setitem__(self, index: Any, env: Any) -> None:
        envs = list(self)
        envs[index] = env
        self._dataset.envs = envs
