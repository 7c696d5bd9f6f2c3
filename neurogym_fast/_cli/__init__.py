"""The `neurogym-fast` command."""

import os
import sys
import traceback
import warnings
from collections.abc import Sequence

from neurogym_fast._cli.parser import parse


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Any failure is one line on standard error."""
    words = list(sys.argv[1:] if argv is None else argv)
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            options = parse(words)
            status = options.run(options) or 0
            sys.stdout.flush()
            return status
        except KeyboardInterrupt:
            print("Interrupted.", file=sys.stderr)
            return 130
        except BrokenPipeError:  # the reader, such as `head`, has seen enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except Exception as error:
            if "--traceback" in words:
                raise
            print(f"error: {_one_line(error)}", file=sys.stderr)
            return 2


def _show_warning(message: Warning | str, *args: object, **kwargs: object) -> None:
    print(f"warning: {message}", file=sys.stderr)


def _one_line(error: Exception) -> str:
    """Describe an error, with its place if it came from the user's task file."""
    text = " ".join(str(error).split()) or type(error).__name__
    if " was raised from the environment creator for " in text:  # Gymnasium's addition to a TypeError
        text = text.partition(" was raised from the environment creator for ")[0].rstrip(".") + "."
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if frame.f_globals.get("__name__", "").startswith("_task_file_"):
            return f"{frame.f_code.co_filename}, line {line}: {type(error).__name__}: {text}"
    return text
