# cython: boundscheck=False, wraparound=False, cdivision=True
"""Runs the instructions of one trial, without the GIL. See program.pxd."""

from libc cimport math
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memmove

from neurogym_fast._kernels.kernels cimport NGF_BLOCK
from neurogym_fast._random.keyed_stream cimport as_unit, next_long, next_word, read_normals, read_units
from neurogym_fast._random.samplers cimport (
    draw_exponential,
    draw_permutation,
    draw_unit,
    draw_upto,
    draw_weighted,
    mask_for,
    truncated_quantile,
    weights_total,
)
from neurogym_fast._runtime cimport program as p
from neurogym_fast._runtime.call_outs cimport call_out
from neurogym_fast._runtime.distributions cimport Source, draw_distinct, draw_many, draw_multinomial

cdef extern from *:
    """
    #define NGF_EXACT 9007199254740992.0
    #if defined(__GNUC__) /* `arithmetic` is too large for the compiler to inline of its own accord */
    #undef CYTHON_INLINE
    #define CYTHON_INLINE inline __attribute__((always_inline))
    #endif
    """
    const double EXACT "NGF_EXACT"  # doubles hold every integer below this

cdef enum:
    CHUNK = 64


cdef inline double modulo(double a, double b) noexcept nogil:
    cdef double rest
    if -b <= a < 2 * b < EXACT:  # an angle within a turn of its range
        return a + (b if a < 0 else -b if a >= b else 0.0)
    if 0 <= a < EXACT and 1 <= b < EXACT and b == <int64_t>b:  # exact, and far quicker than fmod
        rest = a - <int64_t>(a / b) * b
        return rest if rest >= 0 else rest + b
    rest = math.fmod(a, b)
    if rest == 0:
        return math.copysign(0, b)
    return rest + b if (b < 0) != (rest < 0) else rest


cdef inline double floor_divide(double a, double b) noexcept nogil:
    # The steps of Python's and NumPy's floor division, which is not floor(a / b).
    if b == 0:
        return a / b
    cdef double whole
    if 0 < a < EXACT and 1 <= b < EXACT and b == <int64_t>b:
        whole = <int64_t>(a / b)
        return whole if whole * b <= a else whole - 1  # the quotient may have been rounded up
    cdef double rest = math.fmod(a, b), quotient = (a - rest) / b
    if rest != 0 and (b < 0) != (rest < 0):
        quotient -= 1
    if quotient == 0:
        return math.copysign(0, a / b)
    whole = math.floor(quotient)
    return whole + 1 if quotient - whole > 0.5 else whole


cdef inline double arithmetic(int op, double a, double b) noexcept nogil:
    if op == p.ADD:
        return a + b
    elif op == p.SUBTRACT:
        return a - b
    elif op == p.MULTIPLY:
        return a * b
    elif op == p.DIVIDE:
        return a / b
    elif op == p.FLOOR_DIVIDE:
        return floor_divide(a, b)
    elif op == p.MODULO:
        return modulo(a, b)
    elif op == p.POWER:
        return math.pow(a, b)
    elif op == p.MINIMUM:
        return b if b < a else a
    elif op == p.MAXIMUM:
        return b if b > a else a
    elif op == p.LESS:
        return a < b
    elif op == p.LESS_EQUAL:
        return a <= b
    elif op == p.EQUAL:
        return a == b
    elif op == p.NOT_EQUAL:
        return a != b
    elif op == p.AND:
        return <int64_t>a & <int64_t>b
    elif op == p.OR:
        return <int64_t>a | <int64_t>b
    elif op == p.XOR:
        return <int64_t>a ^ <int64_t>b
    elif op == p.NEGATIVE:
        return -a
    elif op == p.ABSOLUTE:
        return math.fabs(a)
    elif op == p.FLOOR:
        return math.floor(a)
    elif op == p.CEIL:
        return math.ceil(a)
    elif op == p.TRUNCATE:
        return math.copysign(<int64_t>a, a) if math.fabs(a) < EXACT else a
    elif op == p.ROUND:
        return math.nearbyint(a)
    elif op == p.SINGLE:
        return <float>a
    elif op == p.SQRT:
        return math.sqrt(a)
    elif op == p.EXP:
        return math.exp(a)
    elif op == p.LOG:
        return math.log(a)
    elif op == p.COS:
        return math.cos(a)
    elif op == p.SIN:
        return math.sin(a)
    elif op == p.TAN:
        return math.tan(a)
    elif op == p.TANH:
        return math.tanh(a)
    elif op == p.ATAN2:
        return math.atan2(a, b)
    elif op == p.WRAP:
        return math.NAN if not -b <= a < b else a + b if a < 0 else a
    elif op == p.CLAMP:
        return max(a + b, 0) if a < 0 else min(a, b)
    return math.NAN


cdef inline void each(int op, int steps, const double *a, const double *b, double *out,
                      Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    cdef double fixed = b[0] if steps == 1 else a[0] if steps == 2 else 0
    if steps == 1:
        for i in range(n):
            out[i] = arithmetic(op, a[i], fixed)
    elif steps == 2:
        for i in range(n):
            out[i] = arithmetic(op, fixed, b[i])
    elif steps == 3:
        for i in range(n):
            out[i] = arithmetic(op, a[i], b[i])
    else:
        for i in range(n):
            out[i] = arithmetic(op, a[i * (steps & 1)], b[i * (steps >> 1 & 1)])


cdef void map_arithmetic(int op, int steps, const double *a, const double *b, double *out,
                         Py_ssize_t n) noexcept nogil:
    # A constant `op` gives each common operation a loop of its own.
    cdef Py_ssize_t i
    if op == p.ADD:
        each(p.ADD, steps, a, b, out, n)
    elif op == p.SUBTRACT:
        each(p.SUBTRACT, steps, a, b, out, n)
    elif op == p.ABSOLUTE:
        each(p.ABSOLUTE, steps, a, b, out, n)
    elif op == p.OR:
        each(p.OR, steps, a, b, out, n)
    elif op == p.MULTIPLY:
        each(p.MULTIPLY, steps, a, b, out, n)
    elif op == p.LESS:
        each(p.LESS, steps, a, b, out, n)
    elif op == p.LESS_EQUAL:
        each(p.LESS_EQUAL, steps, a, b, out, n)
    elif op == p.DIVIDE:
        each(p.DIVIDE, steps, a, b, out, n)
    elif op == p.MINIMUM:
        each(p.MINIMUM, steps, a, b, out, n)
    elif op == p.MAXIMUM:
        each(p.MAXIMUM, steps, a, b, out, n)
    elif op == p.WRAP:
        each(p.WRAP, steps, a, b, out, n)
    elif op == p.EQUAL:
        each(p.EQUAL, steps, a, b, out, n)
    elif op == p.NOT_EQUAL:
        each(p.NOT_EQUAL, steps, a, b, out, n)
    elif op == p.MODULO:
        each(p.MODULO, steps, a, b, out, n)
    elif op == p.SINGLE:
        each(p.SINGLE, steps, a, b, out, n)
    else:
        for i in range(n):
            out[i] = arithmetic(op, a[i if steps & 1 else 0], b[i if steps & 2 else 0])


cdef void call_numpy(const Loop *loop, int steps, const double *a, const double *b, double *out,
                     Py_ssize_t n) noexcept nogil:
    cdef float narrow[3][CHUNK]
    cdef char *args[3]
    cdef Py_ssize_t strides[3]
    cdef Py_ssize_t i, first = 0, count, size = 4 if loop.single else 8
    cdef Py_ssize_t a_step = steps & 1, b_step = steps >> 1 & 1
    strides[0], strides[1] = size * a_step, size * b_step
    strides[loop.inputs] = size
    if not loop.single:
        args[0], args[1] = <char *>a, <char *>b
        args[loop.inputs] = <char *>out
        loop.function(args, &n, strides, loop.data)
        return
    while first < n:
        count = min(n - first, CHUNK)
        for i in range(count):
            narrow[0][i], narrow[1][i] = a[(first + i) * a_step], b[(first + i) * b_step]
        args[0], args[1] = <char *>narrow[0], <char *>narrow[1]
        args[loop.inputs] = <char *>narrow[2]
        loop.function(args, &count, strides, loop.data)
        for i in range(count):
            out[first + i] = narrow[2][i]
        first += count


cdef void reduce(const Loop *loop, const double *values, Py_ssize_t n, double *out) noexcept nogil:
    cdef char *args[3]
    cdef Py_ssize_t strides[3]
    args[0], args[1], args[2] = <char *>out, <char *>values, <char *>out
    strides[0], strides[1], strides[2] = 0, 8, 0
    loop.function(args, &n, strides, loop.data)


cdef void multiply_matrices(const Loop *loop, const Instruction *now, const double *a, const double *b,
                            double *out) noexcept nogil:
    cdef float narrow[3][<int>p.LARGEST_SINGLE_PRODUCT]
    cdef Py_ssize_t i, inner = now.c >> 16, columns = now.c & 0xFFFF, size = 4 if loop.single else 8
    cdef char *args[3]
    cdef Py_ssize_t sizes[4]
    cdef Py_ssize_t strides[9]
    args[:] = [<char *>a, <char *>b, <char *>out]
    sizes[:] = [1, now.n // columns, inner, columns]
    strides[:] = [0, 0, 0, inner * size, size, columns * size, size, columns * size, size]
    if loop.single:
        args[:] = [<char *>narrow[0], <char *>narrow[1], <char *>narrow[2]]
        for i in range(sizes[1] * inner):
            narrow[0][i] = a[i]
        for i in range(inner * columns):
            narrow[1][i] = b[i]
    loop.function(args, sizes, strides, loop.data)
    for i in range(now.n if loop.single else 0):
        out[i] = narrow[2][i]


ctypedef double (*Real0)(bitgen_t *) noexcept nogil
ctypedef double (*Real1)(bitgen_t *, double) noexcept nogil
ctypedef double (*Real2)(bitgen_t *, double, double) noexcept nogil
ctypedef double (*Real3)(bitgen_t *, double, double, double) noexcept nogil
ctypedef int64_t (*Whole1)(bitgen_t *, double) noexcept nogil
ctypedef int64_t (*Whole2)(bitgen_t *, double, double) noexcept nogil


cdef inline double sample(const Loop *sampler, bitgen_t *bits, double a, double b, double c) noexcept nogil:
    if sampler.is_whole:
        return (<Whole1>sampler.data)(bits, a) if sampler.inputs == 1 else (<Whole2>sampler.data)(bits, a, b)
    if sampler.inputs < 2:
        return (<Real1>sampler.data)(bits, a) if sampler.inputs else (<Real0>sampler.data)(bits)
    return (<Real2>sampler.data)(bits, a, b) if sampler.inputs == 2 else (<Real3>sampler.data)(bits, a, b, c)


cdef bint draw_other(bitgen_t *bits, const double *options, Py_ssize_t count, double excluded,
                     double *out) noexcept nogil:
    cdef Py_ssize_t i = 0
    while i < count and options[i] == excluded:
        i += 1
    if i == count:
        return False
    i = draw_upto(bits, count - 1)
    while options[i] == excluded:
        i = draw_upto(bits, count - 1)
    out[0] = i
    return True


cdef bint run_array_op(Processor *cpu, const Instruction *now, const double *a, const double *b,
                       double *out) noexcept nogil:
    cdef Py_ssize_t i, n = now.n
    cdef const double *c = at(cpu, 0 if now.op == p.PRODUCT or now.op == p.CALL_OUT else now.c)
    cdef double total, other
    cdef int op = now.op
    if op == p.MAP:
        map_arithmetic(now.extra, now.steps, a, b, out, n)
    elif op == p.UFUNC:
        call_numpy(cpu.loops + now.extra, now.steps, a, b, out, n)
    elif op == p.REDUCE:
        out[0] = b[0]
        reduce(cpu.loops + now.extra, a, n, out)
        n = 1
    elif op == p.PRODUCT:
        multiply_matrices(cpu.loops + now.extra, now, a, b, out)
    elif op == p.RUNNING_SUM:
        total = -0.0
        for i in range(n):
            total += a[i]
            out[i] = total
    elif op == p.SELECT:
        for i in range(n):
            total, other = b[i], c[i]  # with both read, the choice needs no jump
            out[i] = total if a[i] != 0 else other
    elif op == p.GATHER or op == p.SCATTER:
        total = now.extra
        for i in range(n):
            if not 0 <= b[i] < total:
                return False
            if op == p.GATHER:
                out[i] = a[<Py_ssize_t>b[i]]
            else:
                out[<Py_ssize_t>b[i]] = a[i]
        return True
    elif op == p.UNIT:
        read_units(&cpu.position, n, out)
    elif op == p.PERMUTATION:
        draw_permutation(&cpu.bits, out, n)
    elif op == p.WEIGHTED:
        total = weights_total(a, now.extra)
        if total < 0:
            return False
        for i in range(n):
            out[i] = draw_weighted(&cpu.bits, a, now.extra, total)
    elif op == p.EXPONENTIAL:
        for i in range(n):
            out[i] = draw_exponential(&cpu.bits)
    elif op == p.TRUNCATED:
        out[0] = truncated_quantile(draw_unit(&cpu.bits), a[0], b[0], c[0])
    elif op == p.DISTRIBUTION:
        draw_many(Source(&cpu.bits, &cpu.spares[now.steps >> 3 & 1]), now.extra, now.steps, a, b, c, out, n)
    elif op == p.SAMPLER:
        for i in range(n):
            out[i] = sample(cpu.loops + now.extra, &cpu.bits, a[i if now.steps & 1 else 0],
                            b[i if now.steps & 2 else 0], c[i if now.steps & 4 else 0])
    elif op == p.MULTINOMIAL:
        draw_multinomial(&cpu.bits, a[0], b, now.extra, out, n // now.extra)
    elif op == p.DISTINCT:
        n -= now.extra
        return weights_total(a, now.extra) > 0 and draw_distinct(&cpu.bits, a, now.extra, out + n, out, n)
    elif op == p.CALL_OUT:
        if not call_out(cpu.loops[now.extra].data, &cpu.position if now.steps else NULL, cpu.spares, a, now.c,
                        out, n):
            return False
    elif op == p.OTHER:
        return draw_other(&cpu.bits, a, now.extra, b[0], out)
    elif op == p.NORMALS:
        if not 0 <= a[0] < EXACT:
            return False
        read_normals(&cpu.position, <int64_t>a[0], n, out)
    else:
        return False
    if now.check:
        for i in range(n):
            if not passes(now.check, out + i):
                return False
    return True


cdef inline void copy(double *out, const double *values, Py_ssize_t n) noexcept nogil:
    if n == 1 or n == 2:
        out[0], out[n - 1] = values[0], values[n - 1]
    else:
        memmove(out, values, n * sizeof(double))


cdef inline bint is_cached(const Position *position, double place) noexcept nogil:
    # A loop over steps draws its normals one at a time.
    return place >= 0 and 0 <= place - position.block * NGF_BLOCK < NGF_BLOCK


cdef Status evaluate(Processor *cpu, const double *state, int64_t first) noexcept nogil:
    # The caller has started the trial's stream, and sized the registers and the state for this code.
    cdef const Instruction *now = cpu.instructions + first
    cdef const double *a
    cdef const double *b
    cdef double *out
    cdef Py_ssize_t index
    cdef uint32_t top, mask, word
    cdef int op
    cpu.spares[0] = cpu.spares[1] = math.NAN
    while True:
        op, a, b, out = now.op, at(cpu, now.a), at(cpu, now.b), cpu.registers + now.out
        if op < p.MAP:
            out[0] = arithmetic(op, a[0], b[0])
            if now.check and not passes(now.check, out):
                return FAULT
        elif op == p.ROW:
            if not 0 <= b[0] < now.extra:
                return FAULT
            copy(out, a + <Py_ssize_t>b[0] * now.n, now.n)
        elif op == p.REQUIRE:
            for index in range(now.n):
                if a[index] == 0:
                    return FAULT
        elif op == p.COPY:
            copy(out, a, now.n)
        elif op == p.SKIP:
            if (a[0] != 0) == now.steps:
                now += now.extra
        elif op == p.UP_TO:
            if not 0 <= a[0] < 4294967295.0:
                return FAULT
            top = <uint32_t>a[0]
            mask, index = mask_for(top), 0
            while index < now.n:  # a word that is too large is overwritten, which needs no jump
                word = next_word(&cpu.position) & mask if top else 0
                out[index] = word
                index += word <= top
        elif op == p.BRANCH:
            index = find_case(b, now.n, a[0])
            if index < 0:
                return UNKNOWN_PATH
            now = cpu.instructions + <Py_ssize_t>b[now.extra + index]
            continue
        elif op == p.LOAD:
            copy(out, state + now.extra, now.n)
        elif op == p.RESERVE:
            if not 0 <= a[0] < EXACT:
                return FAULT
            out[0] = cpu.position.normals_drawn
            cpu.position.normals_drawn += <int64_t>a[0]
        elif op == p.TRIAL_NUMBER:
            out[0] = <int64_t>cpu.position.trial
        elif op == p.UNIT and now.n == 1:
            out[0] = as_unit(next_long(&cpu.position))
        elif op == p.NORMALS and now.n == 1 and is_cached(&cpu.position, a[0]):
            out[0] = cpu.position.cache[<int64_t>a[0] % <int>NGF_BLOCK]
        elif op == p.LEAF:
            cpu.leaf = now.extra
            return DONE
        elif op == p.LOOP:
            return NEEDS_LOOP
        elif not run_array_op(cpu, now, a, b, out):
            return FAULT
        now += 1
