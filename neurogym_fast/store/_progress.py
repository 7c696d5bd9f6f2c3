"""A progress bar on standard error. In a log file it is one line for each tenth."""

import sys
import time

_WIDTH = 24


def size_text(count: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.0f} PB"


class Progress:
    def __init__(self, total: int, enabled: bool) -> None:
        self.total, self.enabled = total, enabled
        self._start: tuple[float, int] | None = None
        self._tenths, self._line_is_open = -1, False

    def say(self, message: str) -> None:
        self.close()
        if self.enabled:
            print(message, file=sys.stderr, flush=True)

    def show(self, done: int) -> None:
        if not self.enabled:
            return
        now = time.monotonic()
        began, first = self._start = self._start or (now, done)
        filled = _WIDTH * done // self.total
        line = f"[{'#' * filled:.<{_WIDTH}}] {100 * done // self.total:3}% {done:,} trials"
        if first < done < self.total:
            left = round((now - began) * (self.total - done) / (done - first))
            line += f", {left // 60}:{left % 60:02} left"
        if sys.stderr.isatty():
            print(f"\r{line:72}", end="", file=sys.stderr, flush=True)
            self._line_is_open = True
        elif 10 * done // self.total > self._tenths:
            self._tenths = 10 * done // self.total
            self.say(line)

    def close(self) -> None:
        if self._line_is_open:
            print(file=sys.stderr)
            self._line_is_open = False
