import subprocess
import sys

import pytest

pytest.importorskip("zarr")


def test_the_bar_leaves_no_thread_behind_and_the_start_method_free():
    code = """
import multiprocessing, threading
from neurogym_fast.store._progress import ProgressBar

with ProgressBar(10, 4, True) as bar:
    bar.update(6)
print(threading.active_count(), multiprocessing.get_start_method(allow_none=True))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.strip() == "1 None", done.stderr
    assert done.stderr.index("40%") < done.stderr.index("100%")
