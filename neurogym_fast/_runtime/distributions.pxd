# The distributions of NumPy's RandomState, whose streams NumPy has frozen. The caller checks the parameters.
# All bits here are those of a keyed stream.

from numpy.random cimport bitgen_t

cpdef enum Distribution:
    # Each has the name of RandomState's method, and takes its parameters in the same order.
    STANDARD_NORMAL, LOGNORMAL, STANDARD_CAUCHY, STANDARD_T, WALD
    STANDARD_GAMMA, GAMMA, BETA, CHISQUARE, F, NONCENTRAL_CHISQUARE, NONCENTRAL_F
    PARETO, WEIBULL, POWER, RAYLEIGH, LAPLACE, GUMBEL, LOGISTIC, TRIANGULAR, VONMISES
    BINOMIAL, POISSON, NEGATIVE_BINOMIAL, GEOMETRIC


cdef struct Source:
    bitgen_t *bits
    double *spare  # the second of the last pair of normals, or NaN


# Bits 0 to 2 of `steps` say whether a, b and c have a value for each draw.
cdef void draw_many(Source source, int distribution, int steps, const double *a, const double *b,
                    const double *c, double *out, Py_ssize_t n) noexcept nogil
cdef void draw_multinomial(bitgen_t *bits, double total, const double *chances, Py_ssize_t count,
                           double *out, Py_ssize_t rows) noexcept nogil
# Draw `wanted` different places among `count` weights, using `left` for as many. False if there are too few.
cdef bint draw_distinct(bitgen_t *bits, const double *weights, Py_ssize_t count, double *left, double *out,
                        Py_ssize_t wanted) noexcept nogil
