"""The Python loop: the reference for every plan, and the way for tasks that have none."""

from typing import Any

import numpy as np

from neurogym_fast._batch.column_state import Trial
from neurogym_fast._random.stand_ins import Generators
from neurogym_fast._template.shown_arrays import wrappers_arrays
from neurogym_fast._template.template import Copy


def run_trial(
    copy: Copy,
    generators: Generators,
    key: tuple[int, ...],
    column: int,
    trial: int,
    keywords: dict[str, Any],
) -> Trial:
    """Run one trial in Python, and leave it undescribed. Call this inside `diverting_global`."""
    generators.start(key, column, trial)
    copy.maker.new_trial(**keywords)
    ob, gt = arrays_of(copy.env)
    return ob, gt, None


def arrays_of(env: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the `ob` and `gt` of an env's current trial, or raise an error that says what is wrong."""
    task = env.unwrapped
    name, ob, gt = type(task).__name__, getattr(task, "ob", None), getattr(task, "gt", None)
    own_gt = gt
    if env is not task:
        ob, gt = wrappers_arrays(env, ob, gt)
    if ob is None or gt is None:
        raise TypeError(
            f"{name} builds no `{'ob' if ob is None else 'gt'}` in `_new_trial`, so it has no inputs and "
            "targets for a Dataset. Play it with step(), or in a vector env from make_vec."
        )
    if task._gt_built:
        task._last_built_gt = own_gt
    elif getattr(task, "_last_built_gt", None) is gt:
        task._notices.warn(
            f"Some trials of {name} never call set_groundtruth, so `gt` still holds an earlier trial's "
            "labels. The Dataset gives them zeros."
        )
        gt = np.zeros((len(ob), *np.shape(task.gt)[1:]), task.gt.dtype)
    if len(ob) == 0:
        raise ValueError(
            f"A trial of {name} has zero steps at dt={task.dt}. Lengthen its periods, or lower dt."
        )
    if len(gt) < len(ob):
        raise ValueError(
            f"A trial of {name} has {len(ob)} steps of ob but {len(gt)} of gt. Add all periods before "
            "set_groundtruth."
        )
    return ob, gt
