"""The choice of vector instructions, made once at import."""

import os

cdef extern from "cpu.h":
    int best_level()

# In the order of the LEVEL_* codes.
cdef tuple NAMES = ("plain", "sse2", "avx2", "avx512", "neon")


cdef tuple usable_levels():
    best = NAMES[best_level()]
    family = ("plain", "neon") if best == "neon" else NAMES[:4]
    levels = family[: family.index(best) + 1]
    limit = os.environ.get("MICROCORE_SIMD", "").strip().lower()
    if limit and limit not in NAMES:
        raise ValueError(f"MICROCORE_SIMD must be one of {', '.join(NAMES)}, not {limit!r}")
    return levels[: levels.index(limit) + 1] if limit in levels else levels


cdef tuple LEVELS = usable_levels()


def simd_levels():
    """The levels that can run here, lowest first. MICROCORE_SIMD sets an upper limit."""
    return LEVELS


def simd_level():
    """The level that kernels use: "plain", "sse2", "avx2", "avx512" or "neon"."""
    return LEVELS[len(LEVELS) - 1]


cdef int level_code(object name) except -1:
    if name is None:
        name = simd_level()
    if name not in LEVELS:
        raise ValueError(f"simd must be one of {', '.join(LEVELS)} here, not {name!r}")
    return NAMES.index(name)
