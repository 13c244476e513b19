from libc.stdint cimport int32_t, uint8_t

ctypedef struct Split:
    int32_t errors    # the TNoM score
    int32_t below     # sorted values under the threshold; 0 if no threshold helps
    int32_t higher    # the class above the threshold; -1 if none
    int32_t n_ones    # the gene's samples in class 1

# order[:present] lists a gene's samples by rising value. cuts[i] is nonzero where the value
# rises after order[i]. labels, by sample, are 0 or 1. O(present).
cdef Split best_split(
    const int32_t* order, const uint8_t* cuts, Py_ssize_t present, const uint8_t* labels
) noexcept nogil
