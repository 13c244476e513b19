from libc.stdint cimport int64_t, uint8_t

from microcore.flips cimport Tally

cdef enum:
    CLASS_LIMIT = 32
    TAILS_KEPT = 16384
    MOVES_PER_CALL = 32  # between looks for Ctrl-C

ctypedef struct Rules:
    Py_ssize_t n_samples, n_thresholds
    int n_classes, least_size, least_genes
    double n_genes
    const double* caps
    const double* log_p

# Neighbouring partitions need the same few binomial tails, so the latest ones are kept.
ctypedef struct Tail:
    int64_t key
    double surprise

ctypedef struct Position:
    const Rules* rules
    Tail* tails
    int n_terms  # two classes are one comparison
    uint8_t* labels
    double score
    int sizes[CLASS_LIMIT]
    double terms[CLASS_LIMIT]
    Tally* tallies[CLASS_LIMIT]

ctypedef struct Move:
    Py_ssize_t sample
    int target
    double score
