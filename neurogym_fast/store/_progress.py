"""What `generate` shows while it works."""

import sys
import threading

from tqdm import tqdm


class ProgressBar(tqdm):
    """A bar on standard error. In a log file it is drawn again only for each tenth of the trials."""

    monitor_interval = 0  # tqdm would leave a thread running, which makes a later fork unsafe

    def __init__(self, trials: int, done: int, enabled: bool) -> None:
        least_step = 1 if enabled and sys.stderr.isatty() else trials / 10
        super().__init__(total=trials, initial=done, unit=" trials", miniters=least_step, disable=not enabled)


# tqdm's own lock comes from multiprocessing, after which a script could no longer choose its start method.
ProgressBar.set_lock(threading.RLock())


def size_text(count: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.0f} PB"
