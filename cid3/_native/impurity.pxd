# The formulas that the searches share. With f(x) = x log2 x, entropy times weight is f(total) - sum of f(class).

from libc.math cimport log2


cdef extern from "logarithms.h" nogil:
    double rough_error "cid3_rough_error"(bint gini, Py_ssize_t width)
    double xlogx "cid3_xlogx"(double x)
    void xlogx_many "cid3_xlogx_many"(bint vector, double* x, Py_ssize_t n)
    double row_entropies "cid3_row_entropies"(
        bint vector, const double* rows, Py_ssize_t n_rows, Py_ssize_t width, double* total_terms)
    double cut_entropy "cid3_cut_entropy"(bint vector, const double* left, const double* known, Py_ssize_t width)
    float rough_cuts "cid3_rough_cuts"(
        bint vector, bint gini, const double* rows, Py_ssize_t n_cuts, Py_ssize_t width, const double* known,
        double* left, float* costs)

cdef enum:
    N_WHOLE_TERMS = 16384  # f(n) is looked up for whole n below this


cdef inline double whole_xlogx(const double* whole_terms, Py_ssize_t n) noexcept nogil:
    return whole_terms[n] if n < N_WHOLE_TERMS else n * log2(<double>n)


cdef inline double any_xlogx(const double* whole_terms, double x) noexcept nogil:
    """`whole_terms` is NULL unless x is sure to be whole."""
    return whole_xlogx(whole_terms, <Py_ssize_t>x) if whole_terms != NULL else xlogx(x)


cdef inline double impurity_of(const double* counts, int n, bint gini, const double* whole_terms) noexcept nogil:
    """Entropy in bits, or Gini impurity, times the weight."""
    cdef double total = 0, terms = 0
    cdef int k
    for k in range(n):
        total += counts[k]
        terms += counts[k] * counts[k] if gini else any_xlogx(whole_terms, counts[k])
    if gini:
        return total - terms / total if total > 0 else 0
    return any_xlogx(whole_terms, total) - terms
