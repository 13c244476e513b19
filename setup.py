"""Compile each src/microcore/*.pyx against the stable ABI of Python 3.11."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

CORE = Path("src/microcore")
WINDOWS = sys.platform == "win32"
# Fused multiply-adds would make the last bits depend on the processor. The last two flags let
# loops with a choice or a root be vectorised, and change no result.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-trapping-math", "-fno-math-errno"]


def extensions(sources):
    modules = [
        Extension(
            f"microcore.{source.stem}",
            [source.as_posix()],
            include_dirs=[CORE.as_posix()],
            depends=[header.as_posix() for header in sorted(CORE.glob("*.h"))],
            define_macros=[("Py_LIMITED_API", "0x030B0000")],
            py_limited_api=True,
            libraries=[] if WINDOWS else ["m"],
            extra_compile_args=["/O2"] if WINDOWS else FLAGS,
        )
        for source in sources
    ]
    directives = {
        "language_level": 3,
        "boundscheck": False,
        "wraparound": False,
        "cdivision": True,
        "initializedcheck": False,
        "embedsignature": True,
    }
    return cythonize(
        modules, build_dir="build/cython", include_path=["src"], compiler_directives=directives
    )


if __name__ == "__main__":
    setup(
        ext_modules=extensions(sorted(CORE.glob("*.pyx"))),
        options={
            "bdist_wheel": {"py_limited_api": "cp311"},
            "build_ext": {"parallel": os.cpu_count()},
        },
    )
