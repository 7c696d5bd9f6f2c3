"""Compile the engine: each .pyx file in the package is one extension module."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

PACKAGE = Path("neurogym_fast")
KERNELS = PACKAGE / "_kernels"

# For GCC and Clang. Fused multiply-adds would make results differ between processors. Without errno, loops
# vectorise.
GCC_FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
MSVC_FLAGS = ["/O2", "/fp:precise"]

# These change only the speed, and each group is used if the compiler takes it.
DIRECT_CALLS = ["-fno-plt"]  # the eager path is mostly calls into the interpreter
INTERLEAVING = ["-fschedule-insns", "-fsched-pressure"]  # for the long chains of the noise kernel

SANITIZERS = []
if os.environ.get("NEUROGYM_FAST_SANITIZE"):  # see .ci/sanitize
    SANITIZERS = ["-O1", "-g1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


class BuildEngine(build_ext):
    """Chooses the flags by the compiler in use, which neither the platform nor the name `cc` tells."""

    def build_extensions(self) -> None:
        flags, noise_flags = MSVC_FLAGS, []
        if self.compiler.compiler_type != "msvc":
            flags = GCC_FLAGS + self.if_taken(DIRECT_CALLS) + SANITIZERS
            noise_flags = self.if_taken(INTERLEAVING)
        for module in self.extensions:
            module.extra_compile_args = flags + (noise_flags if module.name.endswith(".keyed_stream") else [])
        super().build_extensions()

    def if_taken(self, flags: list[str]) -> list[str]:
        """Return the flags if a small program compiles with them and without a warning, and else none."""
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.c")
            source.write_text("int main(void) { return 0; }\n")
            command = [*self.compiler.compiler_so, "-Werror", *flags, "-c", source, "-o", f"{source}.o"]
            return flags if subprocess.run(command, capture_output=True).returncode == 0 else []


def extension(source: Path) -> Extension:
    return Extension(
        ".".join(source.with_suffix("").parts),
        [source.as_posix()],
        depends=[header.as_posix() for header in KERNELS.glob("*.h")],
        include_dirs=[np.get_include(), KERNELS.as_posix()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_link_args=SANITIZERS,
    )


setup(
    ext_modules=cythonize(
        [extension(source) for source in sorted(PACKAGE.rglob("*.pyx"))],
        build_dir="build/cython",
        compiler_directives={"language_level": 3, "annotation_typing": False},
    ),
    cmdclass={"build_ext": BuildEngine},
    options={"build_ext": {"parallel": os.cpu_count()}},
)
