"""What the checks of whole batches share."""

from typing import Any

import numpy as np

from neurogym_fast._datasets.trial_batch import TrialBatch
from neurogym_fast._datasets.trial_dataset import TrialDataset

_WORTH_PLANNING = 100  # trials


def dataset_of(env: Any, batch_size: int, seed: int) -> TrialDataset:
    """Return a dataset with the trials of `sample_trials`, which has them on its first axis."""
    engine: Any = "auto" if batch_size >= _WORTH_PLANNING else "eager"
    return TrialDataset(env, batch_size=batch_size, seed=seed, batch_first=True, engine=engine)


def source_of(seed: int) -> str:
    return f"sample_trials with seed {seed}"


def conditions_of(batch: TrialBatch, trial: int) -> dict[Any, Any]:
    found = {key: values[trial : trial + 1].tolist()[0] for key, values in batch.info.items()}
    return {key: value for key, value in found.items() if value is not None}


def tasks_of(batch: TrialBatch, titles: list[str]) -> np.ndarray:
    """Return the position of each trial's task in a collection, and 0 for all if there is none."""
    return np.asarray(batch.info["task_index"]) if titles else np.zeros(len(batch), int)
