"""The folder of one run of Monitor, which never overwrites another's files."""

import itertools
import logging
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from neurogym_fast._base.errors import warn
from neurogym_fast.config import Config
from neurogym_fast.utils._file_names import unreserved
from neurogym_fast.utils._monitor_files import data_files, mean_of, save_columns, write_atomically
from neurogym_fast.utils.functions import iso_timestamp
from neurogym_fast.utils.logging import logger


class RunFolder:
    """Where a run's files go: `save_dir`, or a new folder `local_dir/<task>/<time>`.

    Whether another run has used `save_dir` is asked only at the first write. Until then a Monitor can
    plot the history that is there, and Monitors that were built together have had time to write.
    """

    def __init__(self, config: Config) -> None:
        if config.monitor.save_dir is None:
            task = unreserved(re.sub(r'[\x00-\x1f/\\:*?"<>|]|^\.+$', "_", config.env.name))
            stamp = iso_timestamp()
            self.path = _new_folder(config.local_dir.expanduser().resolve() / task, stamp, stamp)
        else:
            self.path = Path(config.monitor.save_dir).expanduser().resolve()
            if self.path.is_file():
                raise NotADirectoryError(f"save_dir must be a folder, but {self.path} is a file.")
            self.path.mkdir(parents=True, exist_ok=True)
        self._written: Path | None = None

    def write(self, name: str, write: Callable[[Path], Any]) -> Path:
        """Add a file, whole or not at all, and return its path."""
        self.path.mkdir(parents=True, exist_ok=True)
        if self._written != self.path and (data_files(self.path) or any(self.path.glob("task_[0-9]*.*"))):
            self._step_aside()
        try:
            write_atomically(self.path / name, write)
        except FileExistsError:
            self._step_aside()
            write_atomically(self.path / name, write)
        self._written = self.path
        return self.path / name

    def save_trials(self, columns: Mapping[str, Any], count: int, verbose: bool) -> None:
        """Write the file of the trials up to the `count`th."""
        path = self.write(f"trial_{count}.npz", lambda to: save_columns(to, columns))
        if verbose:
            reward, performance = (mean_of(columns.get(name, ())) for name in ("reward", "performance"))
            report(
                f"Saved {path} after {count} trials: "
                f"mean reward {reward:.3g}, mean performance {performance:.3g}."
            )

    def plot_history(
        self, title: str, figsize: tuple[float, float], save: bool, with_performance: bool
    ) -> Any:
        """Return a figure of the files' means. Without files, warn and return None."""
        from neurogym_fast.utils._plots.training import draw_history

        if not (paths := data_files(self.path)):
            warn(f"{self.path} has no trials to plot yet. They are saved every interval and on close().")
            return None
        figure = draw_history(paths, title, figsize, with_performance)
        if save:
            path = self.path / "training_history.pdf"
            write_atomically(path, lambda to: figure.savefig(to, format="pdf"), replace=True)
        return figure

    def _step_aside(self) -> None:
        taken, self.path = self.path, _new_folder(self.path, "run_2", "run")
        warn(f"{taken} holds the files of another run, so this Monitor saves to {self.path}.")


def report(message: str) -> None:
    """Log the message if the program shows the package's log, and else print it."""
    if logger.isEnabledFor(logging.INFO):
        logger.info(message)
    else:
        print(message, file=sys.stderr)


def _new_folder(parent: Path, first_choice: str, stem: str) -> Path:
    """Create a folder that nobody else has, even in another process."""
    parent.mkdir(parents=True, exist_ok=True)
    names = itertools.chain([first_choice], (f"{stem}_{number}" for number in itertools.count(2)))
    while True:
        folder = parent / next(names)
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return folder
