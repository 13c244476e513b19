cdef extern from "cox.h" nogil:
    enum: WIDTH
    ctypedef double Lanes[WIDTH]

    ctypedef struct Risks:
        Py_ssize_t n_columns, n_times
        const ptrdiff_t* deaths
        Lanes* columns
        Lanes* present
        Lanes* coefficients
        Lanes* work
        Lanes* derivatives

    Py_ssize_t n_terms(Py_ssize_t n_columns)
    void partial_likelihood(int level, const Risks* risks)
