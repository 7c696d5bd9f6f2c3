"""The C kernels give the same bits when they are built for 64-bit Arm, and run under qemu."""

import ast
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from threefry_answers import KNOWN_ANSWERS

from neurogym_fast._random import keyed_stream

ROOT = Path(__file__).parents[2]
COMPILER, EMULATOR = "aarch64-linux-gnu-gcc", "qemu-aarch64"


@pytest.mark.skipif(
    not (shutil.which(COMPILER) and shutil.which(EMULATOR)), reason=f"needs {COMPILER} and {EMULATOR}"
)
def test_the_kernels_give_the_known_answers_on_aarch64(tmp_path):
    flags = ast.literal_eval(
        re.search(r"^GCC_FLAGS = (.*)", (ROOT / "setup.py").read_text(), re.MULTILINE)[1]
    )
    source, program = Path(__file__).with_name("kernel_answers.c"), tmp_path / "answers"
    headers = ROOT / "neurogym_fast" / "_kernels"
    subprocess.run([COMPILER, *flags, "-static", "-I", headers, source, "-lm", "-o", program], check=True)
    questions = np.uint32([key + counter for key, counter, _ in KNOWN_ANSWERS])
    found = np.frombuffer(subprocess.check_output([EMULATOR, program], input=questions.tobytes()), np.uint32)

    normals = np.empty(2048 * 64, np.float32)
    keyed_stream.fill_normals(normals, (1, 2, 3, 4), 2**32 + 5)
    canvases = np.zeros((40, 5, 41), np.float32)
    for width, canvas in enumerate(canvases, 1):
        canvas[:, :width] = normals[:200].reshape(5, 40)[:, :width] + np.arange(width) / 7
        canvas[:, :width] += np.float32(0.3) + normals[: 5 * width].reshape(5, width) * np.float32(0.7)
        canvas[0, :width] = normals[1 : width + 1] + (np.float32(0.3) + normals[:width] * np.float32(0.7))
    tiles = np.zeros((8, 23, 16), np.float32)
    for width, rows in enumerate(tiles, 1):
        rows[1:20, 0] = 0.5
        rows[2:21, 0] = rows[2:21, 0].astype(float) * 3 + 0.1
        rows[5:15, :width] += np.arange(10 * width).reshape(10, width) / 7
        rows[3:22, :width] += np.float32(0.3) + normals[1000:][: 19 * width].reshape(19, width) * np.float32(
            0.7
        )
    high, low = normals[:64].view(np.uint32).astype(np.uint64).reshape(32, 2).T
    units = ((high << 32 | low) >> 11) * 2.0**-53
    answers = np.uint32([answer * 2 for _, _, answer in KNOWN_ANSWERS])
    expected = np.concatenate(
        [array.ravel().view(np.uint32) for array in (answers, normals, canvases, tiles, units)]
    )
    np.testing.assert_array_equal(found, expected)
