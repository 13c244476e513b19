# The LEVEL_* code of cpu.h for a level's name; None is the chosen level.
cdef int level_code(object name) except -1
