"""Trying the settings of a curriculum's stages, and the edits that lead from one stage to any other."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from neurogym_fast._base.errors import Notices
from neurogym_fast._batch.editing import Edits, edit_copy, edits_for
from neurogym_fast._batch.task_weights import is_bounds
from neurogym_fast._datasets.keyword_effects import Experiment
from neurogym_fast._datasets.progress import Stage
from neurogym_fast._template.template import Copy


@contextmanager
def in_stage(number: int) -> Iterator[None]:
    """Add to an error which stage's settings have caused it."""
    try:
        yield
    except Exception as error:
        error.add_note(f"This comes from the settings of stage {number} of the curriculum.")
        raise


def try_stages(before: Copy, stages: Sequence[Stage], notices: Notices) -> None:
    """Raise unless a trial of each task can be drawn in each stage. `before` stays as it is."""
    env = before.clone()
    for number, stage in enumerate(stages):
        with in_stage(number):
            edit_copy(env, edits_for(stage.settings, env, notices), before)
            Experiment(env).try_each_task()


def edits_between(
    before: Copy, stages: Sequence[Stage], old: int, new: int, notices: Notices
) -> tuple[Edits, Copy]:
    """Return the edits, apart from weights, and the copy that their values come from."""
    env, paths = before.clone(), []
    for number, stage in enumerate(stages[: max(old, new) + 1]):
        edits = edits_for(stage.settings, env, notices)
        edit_copy(env, edits, before)
        if number > min(old, new):
            paths += [path for path, _ in edits if not is_bounds(path)]
        if number == new:
            wanted = env.clone()
    return [(path, wanted.get(path)) for path in dict.fromkeys(paths)], wanted
