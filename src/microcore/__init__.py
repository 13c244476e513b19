"""Kernels for gene-expression analysis: arrays in, arrays out, with the GIL released.

Each submodule is one family of kernels. Matrices are genes × samples.
"""

from pathlib import Path

from microcore.simd import simd_level, simd_levels

__all__ = ["get_include", "simd_level", "simd_levels"]


def get_include() -> str:
    """The folder to put on Cython's `include_path`, for ``from microcore.tnom cimport ...``."""
    return str(Path(__file__).parent.parent)
