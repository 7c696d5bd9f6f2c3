"""Compile the engine: each .pyx file in neurogym_fast/_engine is one extension module."""

import os
import sys
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup

ENGINE = Path("neurogym_fast", "_engine")

# Fused multiply-adds would make results differ between processors. Without errno, loops vectorise.
GCC_FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
if sys.platform == "linux":
    GCC_FLAGS.append("-fno-plt")  # the eager path is mostly calls into the interpreter
MSVC_FLAGS = ["/O2", "/fp:precise"]
SANITIZERS = []
if os.environ.get("NEUROGYM_FAST_SANITIZE"):  # see .ci/sanitize
    SANITIZERS = ["-O1", "-g1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def extension(source: Path) -> Extension:
    flags = GCC_FLAGS + SANITIZERS
    if source.stem == "stream" and sys.platform == "linux":  # interleaves the long chains of the noise kernel
        flags += ["-fschedule-insns", "-fsched-pressure"]
    return Extension(
        ".".join(source.with_suffix("").parts),
        [source.as_posix()],
        depends=[header.as_posix() for header in ENGINE.glob("*.h")],
        include_dirs=[np.get_include(), ENGINE.as_posix()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=MSVC_FLAGS if sys.platform == "win32" else flags,
        extra_link_args=SANITIZERS,
    )


setup(
    ext_modules=cythonize(
        [extension(source) for source in sorted(ENGINE.glob("*.pyx"))],
        build_dir="build/cython",
        compiler_directives={"language_level": 3, "annotation_typing": False},
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
