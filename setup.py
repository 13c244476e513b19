"""Compile each src/microcore/*.pyx against the stable ABI of Python 3.11."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

CORE = Path("src/microcore")
HEADERS = CORE / "headers"
BUILD = Path("build/cython")
WINDOWS = sys.platform == "win32"
# Fused multiply-adds would make the last bits depend on the processor. The last two flags let
# loops with a choice or a root be vectorised, and change no result.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-trapping-math", "-fno-math-errno"]


# Cython's own support code, compiled once for all kernels.
UTILITY = "microcore._cython_utility"


def extension(name, source):
    return Extension(
        name,
        [source.as_posix()],
        include_dirs=[HEADERS.as_posix()],
        depends=[header.as_posix() for header in sorted(HEADERS.glob("*.h"))],
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        py_limited_api=True,
        libraries=[] if WINDOWS else ["m"],
        extra_compile_args=["/O2"] if WINDOWS else FLAGS,
    )


def extensions(sources):
    BUILD.mkdir(parents=True, exist_ok=True)
    modules = [extension(f"microcore.{source.stem}", source) for source in sources]
    modules.append(extension(UTILITY, BUILD / "_cython_utility.c"))
    directives = {
        "language_level": 3,
        "boundscheck": False,
        "wraparound": False,
        "cdivision": True,
        "initializedcheck": False,
        "embedsignature": True,
    }
    return cythonize(
        modules,
        build_dir=BUILD.as_posix(),
        include_path=["src"],
        compiler_directives=directives,
        shared_utility_qualified_name=UTILITY,
    )


if __name__ == "__main__":
    setup(
        ext_modules=extensions(sorted(CORE.glob("*.pyx"))),
        options={
            "bdist_wheel": {"py_limited_api": "cp311"},
            "build_ext": {"parallel": os.cpu_count()},
        },
    )
