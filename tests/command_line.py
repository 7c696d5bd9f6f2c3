"""Runs the `neurogym-fast` command as a user does."""

import subprocess
import sys

COMMAND = [sys.executable, "-m", "neurogym_fast"]


def run(words, folder, **more):
    return subprocess.run([*COMMAND, *words.split()], cwd=folder, capture_output=True, text=True, **more)
