cdef extern from "centroids.h" nogil:
    enum: BLOCK, RUN

    ctypedef struct Genes:
        const char* first
        Py_ssize_t gene_stride, sample_stride, n_samples, start, width, n_genes

    ctypedef struct Cell:
        pass

    ctypedef struct Folding:
        const ptrdiff_t* classes
        const ptrdiff_t* folds
        Py_ssize_t n_classes, n_folds
        Cell* cells
        double* counts
        double* centres
        double* differences
        double* deviations

    ctypedef struct Path:
        const double* centres
        const double* differences
        const double* scales
        const double* errors
        const double* thresholds
        Py_ssize_t n_classes, n_folds, n_thresholds
        const ptrdiff_t* places
        const ptrdiff_t* starts
        double* by_gene
        double* products
        double* squares
        double* refunds

    void block_moments(int level, const Genes* genes, const Folding* folding)
    void block_path(int level, const Genes* genes, const Path* path)
