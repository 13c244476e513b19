"""Fail unless the installed kernels chose the best SIMD level, as NumPy sees the processor."""

import sys

from numpy._core._multiarray_umath import __cpu_features__ as features

import microcore

NEEDS = {"avx512": "AVX512BW", "avx2": "AVX2", "sse2": "SSE2", "neon": "ASIMD"}

best = next((level for level, feature in NEEDS.items() if features.get(feature)), "plain")
allowed = {best}
if sys.platform == "darwin" and best == "avx512":
    # macOS hides AVX-512 from XCR0 until its first use. NumPy asks the system instead.
    allowed.add("avx2")
print(f"microcore chose {microcore.simd_level()}; the processor's best is {best}")
sys.exit(microcore.simd_level() not in allowed)
