"""Drawing whole trials in one call."""

from typing import Any

import gymnasium as gym

from neurogym_fast._base.errors import check_count
from neurogym_fast._datasets.conditions import Conditions
from neurogym_fast._datasets.plan_reuse import keep, take_source
from neurogym_fast._datasets.resolver import EnvSource
from neurogym_fast._datasets.seeds import inherited_seed
from neurogym_fast._datasets.trial_batch import TrialBatch

__all__ = ["sample_trials"]


def sample_trials(
    env: EnvSource,
    n: int,
    *,
    seed: int | None = None,
    env_kwargs: dict[str, Any] | None = None,
    threads: int | None = None,
    batch_first: bool = False,
    **conditions: Any,
) -> TrialBatch:
    """Draw `n` consecutive trials, each in a column of its own, padded to the longest.

    Args:
        env: A task's id, a collection's name such as "yang19", a list of tasks, or an env, which is left as
            it is.
        n: The number of trials.
        seed: Fixes the trials, on any number of threads. With None, each call draws others.
        env_kwargs: Keywords for `make`, when tasks are given by name.
        threads: The threads that render the trials. None uses the available cores, for large batches.
        batch_first: Put trials on the first axis and steps on the second, in place of the reverse.
        **conditions: Keywords for `new_trial`. A list or an array gives one value for each trial.
            `settable_conditions` lists those that a task takes.
    """
    wanted = Conditions(conditions, check_count("n", n))
    threads = None if threads is None else check_count("threads", threads)
    kept = take_source(env, env_kwargs)
    kept.source.threads = threads
    kept.source.check.start_over()
    given = [each for each in (env if isinstance(env, list | tuple) else [env]) if isinstance(each, gym.Env)]
    inherited = inherited_seed(*given or [kept.source.original.env]) if seed is None else None
    kept.source.start(seed, (0,), wanted, inherited)
    batch = kept.source.next_batch(wanted, batch_first)
    if conditions and kept.source.executor.state.looped:  # other conditions may well have a plan
        kept.source.renew_executor()
    keep(kept)
    return batch
