from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t

ctypedef struct Genes:
    Py_ssize_t n_genes, n_samples
    const uint16_t* order       # genes x samples; the top bit is set where the value then rises
    const int16_t* ranks        # genes x samples
    const int16_t* by_sample    # the same, samples x genes
    const int16_t* present      # by gene

# A partition into two classes, with what is known of each gene under it.
ctypedef struct Tally:
    const Genes* genes
    const int16_t* used         # by gene: 1 if it counts, else 0
    int16_t* member             # by sample: -1 in the marked class, else 0
    int size                    # of the marked class, which is kept about the smaller one
    int anchor                  # the size when the misses were last counted afresh
    int16_t* low_misses         # by gene: members that are not among its `anchor` lowest values
    int16_t* high_misses        # and not among its highest
    int16_t* floor              # by gene: a score that it can't be under
    uint8_t* near               # by gene: scratch
    int16_t* errors             # scratch for two walks
    int32_t* lost               # by sample: genes that its flip leaves without a class
    int32_t* counts             # by score: genes with that score or less
    int32_t* flip_counts        # scores x samples: the same after each sample's flip


cdef class RankedGenes:
    cdef Genes genes
    cdef object arrays
    cdef readonly object testable


cdef class TallySpace:
    cdef Tally tally
    cdef object arrays


# Mark the samples whose label is `marked`. O(genes * size of the smaller class).
cdef void set_labels(Tally* tally, const uint8_t* labels, uint8_t marked) noexcept nogil
# Move one sample to the other class. O(genes), amortised.
cdef void flip(Tally* tally, Py_ssize_t sample) noexcept nogil
# Fill counts, and flip_counts if asked, for the scores 0..most. O(genes), and O(samples) more
# for each gene that might score `most` after a flip.
cdef void count_genes(Tally* tally, int most, bint with_flips) noexcept nogil
