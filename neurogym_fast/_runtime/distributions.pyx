# cython: boundscheck=False, wraparound=False, cdivision=True
"""Draws from distributions without the GIL. Each rounds as NumPy does, so keep the order of operations."""

from libc.math cimport M_PI, NAN, acos, ceil, cos, exp, fabs, floor, fmod, log, log1p, pow, sqrt, trunc

from neurogym_fast._random.keyed_stream cimport Position, read_units
from neurogym_fast._random.samplers cimport draw_exponential, draw_unit, draw_weighted
from neurogym_fast._runtime.interpreter cimport bits_of

cdef double[10] STIRLING = [
    1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680, 1.0 / 1188, -691.0 / 360360, 1.0 / 156, -3617.0 / 122400,
    43867.0 / 244188, -174611.0 / 125400,
]


cdef enum:
    REMEMBERED = 16
    CHUNK = 128


cdef struct Memo:
    # The draws of one array often share their parameters, and `exp` takes as long as the rest of a draw.
    double firsts[REMEMBERED]
    double seconds[REMEMBERED]
    double values[REMEMBERED]
    unsigned int filled  # a bit for each place


cdef inline double chosen(bint condition, double a, double b) noexcept nogil:
    cdef double[2] both = [b, a]
    return both[condition]


cdef inline double chance_of_none(Memo *memo, double n, double common) noexcept nogil:
    # For a binomial distribution. With `common` NaN, for a Poisson distribution whose mean is n.
    cdef int place = (bits_of(n) + 3 * bits_of(common)) * 0x9E3779B97F4A7C15ULL >> 60
    if not (memo.filled >> place & 1 and memo.firsts[place] == n
            and bits_of(memo.seconds[place]) == bits_of(common)):
        memo.firsts[place], memo.seconds[place], memo.filled = n, common, memo.filled | 1 << place
        memo.values[place] = exp(n * log(common) if common == common else -n)
    return memo.values[place]


cdef double normal(Source source) noexcept nogil:
    # Marsaglia and Bray (1964).
    cdef double x = 0, y = source.spare[0], radius = 0, factor
    if y == y:
        source.spare[0] = NAN
        return y
    while not 0 < radius < 1:
        x = 2 * draw_unit(source.bits) - 1
        y = 2 * draw_unit(source.bits) - 1
        radius = x * x + y * y
    factor = sqrt(-2 * log(radius) / radius)
    source.spare[0] = factor * x
    return factor * y


cdef double small_gamma(bitgen_t *bits, double shape) noexcept nogil:
    cdef double u, allowance, excess, value
    while True:
        u = draw_unit(bits)
        allowance = draw_exponential(bits)
        excess = 0 if u <= 1 - shape else -log((1 - u) / shape)
        value = pow(u if u <= 1 - shape else 1 - shape + shape * excess, 1 / shape)
        if not value > allowance + excess:
            return value


cdef double gamma(Source source, double shape) noexcept nogil:
    # Marsaglia and Tsang (2000).
    if shape == 1:
        return draw_exponential(source.bits)
    if not shape > 1:
        return small_gamma(source.bits, shape) if shape else 0
    cdef double centre = shape - 1.0 / 3, spread = 1 / sqrt(9 * centre), x, cube, u
    while True:
        x = normal(source)
        cube = 1 + spread * x
        if cube <= 0:
            continue
        cube, u = cube * cube * cube, draw_unit(source.bits)
        if u < 1 - 0.0331 * (x * x) * (x * x) or not log(u) >= 0.5 * x * x + centre * (1 - cube + log(cube)):
            return centre * cube


cdef double beta(Source source, double a, double b) noexcept nogil:
    cdef double u = 0, v = 0, x = 1, y = 1, larger
    if a > 1 or b > 1:
        x = gamma(source, a)
        return x / (x + gamma(source, b))
    while x + y > 1:  # Jöhnk (1964)
        u = draw_unit(source.bits)
        v = draw_unit(source.bits)
        x, y = pow(u, 1 / a), pow(v, 1 / b)
    if x + y > 0:
        return x / (x + y)
    x, y = log(u) / a, log(v) / b
    larger = max(x, y)
    return exp(x - larger - log(exp(x - larger) + exp(y - larger)))


cdef inline double chisquare(Source source, double degrees) noexcept nogil:
    return 2 * gamma(source, degrees / 2)


cdef double noncentral_chisquare(Source source, Memo *memo, double degrees, double shift) noexcept nogil:
    cdef double central, x
    if shift == 0 or degrees <= 1:
        return chisquare(source, degrees + 2 * poisson(source.bits, memo, shift / 2))
    central = chisquare(source, degrees - 1)
    x = normal(source) + sqrt(shift)
    return central + x * x


cdef double wald(Source source, double mean, double scale) noexcept nogil:
    # Michael, Schucany and Haas (1976).
    cdef double x = normal(source), y = mean * x * x
    x = mean + mean / (2 * scale) * (y - sqrt(4 * scale * y + y * y))
    return x if draw_unit(source.bits) <= mean / (mean + x) else mean * mean / x


cdef double von_mises(bitgen_t *bits, double mean, double kappa) noexcept nogil:
    # Best and Fisher (1979).
    if kappa < 1e-8:
        return M_PI * (2 * draw_unit(bits) - 1)
    cdef double tau = 1 + sqrt(1 + 4 * kappa * kappa), rho = (tau - sqrt(2 * tau)) / (2 * kappa)
    cdef double r = 1 / kappa + kappa if kappa < 1e-5 else (1 + rho * rho) / (2 * rho), z, cosine, gap, u
    while True:
        z = cos(M_PI * draw_unit(bits))
        cosine = (1 + r * z) / (r + z)
        gap, u = kappa * (r - cosine), draw_unit(bits)
        if gap * (2 - gap) - u >= 0 or not log(gap / u) + 1 - gap < 0:
            break
    cdef double angle = (-acos(cosine) if draw_unit(bits) < 0.5 else acos(cosine)) + mean
    cdef double wrapped = fmod(fabs(angle) + M_PI, 2 * M_PI) - M_PI
    return -wrapped if angle < 0 else wrapped


cdef double triangular(double u, double left, double mode, double right) noexcept nogil:
    if u <= (mode - left) / (right - left):
        return left + sqrt(u * ((mode - left) * (right - left)))
    return right - sqrt((1 - u) * ((right - mode) * (right - left)))


cdef inline double positive_unit(bitgen_t *bits) noexcept nogil:
    cdef double u = 0
    while u == 0:
        u = draw_unit(bits)
    return u


cdef double binomial(bitgen_t *bits, Memo *memo, double n, double chance) noexcept nogil:
    # By inversion, as NumPy does when at most 30 of the rarer outcome are expected. Otherwise NaN.
    cdef double rare = chance if chance <= 0.5 else 1 - chance, common = 1 - rare, count = 0
    if not (n >= 0 and rare >= 0 and n * rare <= 30):
        return NAN
    cdef double none = chance_of_none(memo, n, common), mass = none, u = draw_unit(bits)
    while u > mass:
        count += 1
        if count > n or count > 10 and count > trunc(n * rare + 10 * sqrt(n * rare * common + 1)):
            count, mass, u = 0, none, draw_unit(bits)
        else:
            u -= mass
            mass = (n - count + 1) * rare * mass / (count * common)
    return count if chance <= 0.5 else n - count


cdef double log_factorial(double count) noexcept nogil:
    cdef double x = max(count + 1, 7), series = 0
    cdef int i
    if count <= 1:
        return 0
    for i in range(9, -1, -1):
        series = series * ((1 / x) * (1 / x)) + STIRLING[i]
    cdef double value = series / x + 0.5 * log(2 * M_PI) + (x - 0.5) * log(x) - x
    while x > count + 1:
        x -= 1
        value -= log(x)
    return value


cdef double large_poisson(bitgen_t *bits, double mean) noexcept nogil:
    # Hörmann (1993).
    cdef double b = 0.931 + 2.53 * sqrt(mean), a = -0.059 + 0.02483 * b, u, v, edge, count
    while True:
        u = draw_unit(bits) - 0.5
        v, edge = draw_unit(bits), 0.5 - fabs(u)
        count = floor((2 * a / edge + b) * u + mean + 0.43)
        if edge >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return count
        if count >= 0 and (edge >= 0.013 or v <= edge) and (
            log(v) + log(1.1239 + 1.1328 / (b - 3.4)) - log(a / (edge * edge) + b)
            <= -mean + count * log(mean) - log_factorial(count)
        ):
            return count


cdef double poisson(bitgen_t *bits, Memo *memo, double mean) noexcept nogil:
    cdef double product, none, count = 0
    if not 0 < mean < 10:
        return 0 if mean == 0 else large_poisson(bits, mean) if 0 < mean < 1e15 else NAN
    product, none = draw_unit(bits), chance_of_none(memo, mean, NAN)
    while product > none:
        count += 1
        product *= draw_unit(bits)
    return count


cdef bint draw_small_poissons(Position *position, const double *means, Py_ssize_t step, double *out,
                              Py_ssize_t n) noexcept nogil:
    # What n calls of `poisson` give, without a jump that depends on a draw. False unless all means are small.
    cdef double units[CHUNK]
    cdef double product = 1, count = 0, mean, none
    cdef Py_ssize_t i, j, drawn, period = 0
    cdef bint goes_on
    for i in range(n):
        mean = means[i * step]
        if not 0 < mean < 10:
            return False
        period = i if period == 0 and mean == means[0] else period  # a row of means is often repeated
        out[i] = out[i - period] if period and mean == means[(i - period) * step] else exp(-mean)
    i = 0
    while i < n:
        drawn = min(n - i, CHUNK)  # each count takes at least one, so none is left over
        read_units(position, drawn, units)
        for j in range(drawn):
            product, none = product * units[j], out[i]  # until it has its count, that is the chance of none
            goes_on = product > none
            out[i] = chosen(goes_on, none, count)
            product, count, i = chosen(goes_on, product, 1), chosen(goes_on, count + 1, 0), i + 1 - goes_on
    return True


cdef double geometric(double u, double chance) noexcept nogil:
    cdef double count = 1, mass = chance, total = chance
    if chance < 1.0 / 3:
        return ceil(log1p(-u) / log(1 - chance))
    while u > total and mass > 0:
        mass *= 1 - chance
        count, total = count + 1, total + mass
    return count


cdef double draw_one(Source source, Memo *memo, int distribution, double a, double b,
                     double c) noexcept nogil:
    cdef bitgen_t *bits = source.bits
    cdef double x  # C leaves open which of two calls in an expression comes first
    if distribution == STANDARD_NORMAL:
        return normal(source)
    elif distribution == LOGNORMAL:
        return exp(a + b * normal(source))
    elif distribution == STANDARD_CAUCHY:
        x = normal(source)
        return x / normal(source)
    elif distribution == STANDARD_T:
        x = normal(source)
        return sqrt(a / 2) * x / sqrt(gamma(source, a / 2))
    elif distribution == WALD:
        return wald(source, a, b)
    elif distribution == STANDARD_GAMMA:
        return gamma(source, a)
    elif distribution == GAMMA:
        return b * gamma(source, a)
    elif distribution == BETA:
        return beta(source, a, b)
    elif distribution == CHISQUARE:
        return chisquare(source, a)
    elif distribution == NONCENTRAL_CHISQUARE:
        return noncentral_chisquare(source, memo, a, b)
    elif distribution == F or distribution == NONCENTRAL_F:
        x = noncentral_chisquare(source, memo, a, 0 if distribution == F else c)
        return x * b / (chisquare(source, b) * a)
    elif distribution == PARETO:
        return exp(draw_exponential(bits) / a) - 1
    elif distribution == WEIBULL:
        return pow(draw_exponential(bits), 1 / a) if a else 0
    elif distribution == POWER:
        return pow(1 - exp(-draw_exponential(bits)), 1 / a)
    elif distribution == RAYLEIGH:
        return a * sqrt(-2 * log1p(-draw_unit(bits)))
    elif distribution == LAPLACE:
        x = positive_unit(bits)
        return a - b * log(2 - x - x) if x >= 0.5 else a + b * log(x + x)
    elif distribution == GUMBEL:
        return a - b * log(-log(1 - positive_unit(bits)))
    elif distribution == LOGISTIC:
        x = positive_unit(bits)
        return a + b * log(x / (1 - x))
    elif distribution == TRIANGULAR:
        return triangular(draw_unit(bits), a, b, c)
    elif distribution == VONMISES:
        return von_mises(bits, a, b)
    elif distribution == BINOMIAL:
        return binomial(bits, memo, a, b)
    elif distribution == POISSON or distribution == NEGATIVE_BINOMIAL:
        x = a if distribution == POISSON else (1 - b) / b * gamma(source, a)
        return poisson(bits, memo, x)
    elif distribution == GEOMETRIC:
        return geometric(draw_unit(bits), a)
    return NAN


cdef void draw_many(Source source, int distribution, int steps, const double *a, const double *b,
                    const double *c, double *out, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    cdef Memo memo
    memo.filled = 0
    if distribution == POISSON and draw_small_poissons(<Position *>source.bits.state, a, steps & 1, out, n):
        return
    for i in range(n):
        out[i] = draw_one(source, &memo, distribution, a[i if steps & 1 else 0], b[i if steps & 2 else 0],
                          c[i if steps & 4 else 0])


cdef void draw_multinomial(bitgen_t *bits, double total, const double *chances, Py_ssize_t count,
                           double *out, Py_ssize_t rows) noexcept nogil:
    cdef double rest, left
    cdef Py_ssize_t i
    cdef Memo memo
    memo.filled = 0
    for _ in range(rows):
        rest, left = 1, total
        for i in range(count - 1):
            out[i] = 0
            if left > 0 and chances[i]:
                out[i] = binomial(bits, &memo, left, min(chances[i] / rest, 1.0))
            left, rest = left - out[i], rest - chances[i]
        out[count - 1] = left
        out += count


cdef bint draw_distinct(bitgen_t *bits, const double *weights, Py_ssize_t count, double *left, double *out,
                        Py_ssize_t wanted) noexcept nogil:
    # Each round draws all that are still wanted, with replacement, and drops the repeats.
    cdef Py_ssize_t i, j, place, earlier, found = 0, possible = 0
    cdef double total
    for i in range(count):
        left[i] = weights[i]
        possible += weights[i] > 0
    while found < wanted <= possible:
        total, earlier = 0, found
        for i in range(count):
            total += left[i]
        for _ in range(wanted - earlier):
            place, j = draw_weighted(bits, left, count, total), earlier
            while j < found and out[j] != place:
                j += 1
            out[j], found = place, max(found, j + 1)
        for i in range(earlier, found):
            left[<Py_ssize_t>out[i]] = 0
    return wanted <= possible
