import os
import subprocess
import sys

import pytest

import microcore


def python(code, level=""):
    environment = os.environ | {"MICROCORE_SIMD": level}
    return subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    )


@pytest.mark.parametrize("level", microcore.simd_levels())
def test_the_variable_lowers_the_level(level):
    assert python("import microcore; print(microcore.simd_level())", level).stdout.strip() == level


def test_the_variable_never_raises_the_level():
    code = "import microcore; print(microcore.simd_level())"
    assert python(code, "avx512").stdout == python(code).stdout != ""


def test_an_unknown_level_is_an_error():
    assert "MICROCORE_SIMD must be one of" in python("import microcore", "fast").stderr


def test_a_level_that_cannot_run_is_refused():
    from microcore.tnom import SortedGenes

    absent = "sse2" if "neon" in microcore.simd_levels() else "neon"
    with pytest.raises(ValueError, match="simd must be one of"):
        SortedGenes([[1, 2]]).scores([[0, 1]], simd=absent)


def test_microcore_needs_only_numpy():
    code = """
import importlib, pkgutil, sys, numpy
before = set(sys.modules)
import microcore
for module in pkgutil.iter_modules(microcore.__path__):
    importlib.import_module(f"microcore.{module.name}")
new = {name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names
print(*(name for name in new - {"numpy"} if "cython" not in name))
"""
    assert python(code).stdout.split() == ["microcore"]
