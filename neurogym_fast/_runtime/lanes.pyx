# cython: boundscheck=False, wraparound=False, cdivision=True
"""Runs an instruction for many envs at once, without the GIL. See lanes.pxd."""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from neurogym_fast._runtime cimport program as p
from neurogym_fast._runtime.interpreter cimport FAULT, bits_of, call_numpy, map_arithmetic, passes

cdef uint64_t MAGNITUDE = (1ULL << 63) - 1
cdef uint64_t FIRST_INEXACT = 0x4340000000000000ULL  # the bits of 2**53
cdef uint64_t FIRST_INFINITE = 0x7FF0000000000000ULL


cdef inline bint all_pass(int check, double *values, Py_ssize_t count) noexcept nogil:
    # As `passes`, in a form that vectorises.
    cdef uint64_t differences = 0, largest = (FIRST_INEXACT if check == p.WHOLE else FIRST_INFINITE) - 1
    cdef Py_ssize_t i
    cdef double zero = 0.0 if check == p.WHOLE else -0.0  # which changes nothing
    for i in range(count):
        values[i] += zero
        differences |= largest - (bits_of(values[i]) & MAGNITUDE)
    return not differences >> 63


cdef inline const double *picked(Lanes lanes, const double *values, Py_ssize_t mask,
                                 double *out) noexcept nogil:
    cdef Py_ssize_t i
    if not mask:
        return values
    for i in range(lanes.count):
        out[i] = values[lanes.numbers[i]]
    return out


cdef inline void map_lanes(const Block *block, const Instruction *now, int steps, const double *a,
                           const double *b, double *out, Py_ssize_t count) noexcept nogil:
    if now.op == p.UFUNC:
        call_numpy(block.loops + now.extra, steps, a, b, out, count)
    else:
        map_arithmetic(now.extra if now.op == p.MAP else now.op, steps, a, b, out, count)


cdef inline void calculate(Block *block, Lanes lanes, const Instruction *now, const double *a,
                           Py_ssize_t a_mask,
                           const double *b, Py_ssize_t b_mask, double *out) noexcept nogil:
    cdef double packed[3][<int>LANES]
    cdef Py_ssize_t i
    cdef int op = now.extra if now.op == p.MAP else now.op, check = now.check, steps = a_mask & 1 | b_mask & 2
    cdef bint is_cheap = op <= p.DIVIDE or p.MINIMUM <= op <= p.ABSOLUTE or op == p.SINGLE or op == p.WRAP
    if lanes.count == block.span or is_cheap and is_dense(block, lanes):
        map_lanes(block, now, steps, a, b, out, block.span)
        if not check or all_pass(check, out, block.span):
            return
    else:
        a, b = picked(lanes, a, a_mask, packed[0]), picked(lanes, b, b_mask, packed[1])
        map_lanes(block, now, steps, a, b, packed[2], lanes.count)
        for i in range(lanes.count):
            out[lanes.numbers[i]] = packed[2][i]
    for i in range(lanes.count if check else 0):
        if not passes(check, out + lanes.numbers[i]):
            stop(block, lanes.numbers[i], FAULT)


cdef inline void look_up(Block *block, Lanes lanes, Operand table, Py_ssize_t rows, Py_ssize_t width,
                         const double *indices, Py_ssize_t mask, double *out) noexcept nogil:
    cdef Py_ssize_t i, j, lane, first, stride = block.stride
    cdef double index
    if not mask and 0 <= indices[0] < rows:
        for i in range(width):
            first = <Py_ssize_t>indices[0] * width + i
            fill_register(block, lanes, out + i * stride, table.data + first * table.step, table.mask)
        return
    for j in range(lanes.count):
        lane = lanes.numbers[j]
        index = indices[lane & mask]
        if not 0 <= index < rows:
            stop(block, lane, FAULT)
            continue
        first = <Py_ssize_t>index * width
        for i in range(width):
            out[i * stride + lane] = value_of(table, first + i, lane)


cdef bint compute(Block *block, Lanes lanes, const Instruction *now) noexcept nogil:
    cdef Operand a = operand(block, now.a), b = operand(block, now.b), c
    cdef Py_ssize_t i, j, lane, stride = block.stride
    cdef double *out = block.registers + now.out * stride
    cdef double index
    cdef int op = now.op
    if op < p.MAP:
        b.mask = 0 if p.NEGATIVE <= op <= p.TANH else b.mask  # these have one operand
        calculate(block, lanes, now, a.data, a.mask, b.data, b.mask, out)
    elif op == p.MAP or op == p.UFUNC and block.loops[now.extra].is_exact:
        a.step, b.step = a.step * (now.steps & 1), b.step * (now.steps >> 1 & 1)
        for i in range(now.n):
            calculate(block, lanes, now, a.data + i * a.step, a.mask, b.data + i * b.step, b.mask,
                      out + i * stride)
    elif op == p.COPY:
        for i in range(now.n):
            fill_register(block, lanes, out + i * stride, a.data + i * a.step, a.mask)
    elif op == p.ROW:
        if now.n == 1:
            look_up(block, lanes, a, now.extra, 1, b.data, b.mask, out)
        else:
            look_up(block, lanes, a, now.extra, now.n, b.data, b.mask, out)
    elif op == p.GATHER:
        for i in range(now.n):
            look_up(block, lanes, a, now.extra, 1, b.data + i * b.step, b.mask, out + i * stride)
    elif op == p.SCATTER and not b.mask:
        for i in range(now.n):
            if 0 <= b.data[i] < now.extra:
                fill_register(block, lanes, out + <Py_ssize_t>b.data[i] * stride, a.data + i * a.step, a.mask)
            else:
                for j in range(lanes.count):
                    stop(block, lanes.numbers[j], FAULT)
    elif op == p.SCATTER:
        for i in range(now.n):
            for j in range(lanes.count):
                lane = lanes.numbers[j]
                index = value_of(b, i, lane)
                if 0 <= index < now.extra:
                    out[<Py_ssize_t>index * stride + lane] = value_of(a, i, lane)
                else:
                    stop(block, lane, FAULT)
    elif op == p.SELECT and not now.check:
        c = operand(block, now.c)
        for i in range(now.n):
            for j in range(lanes.count):
                lane = lanes.numbers[j]
                out[i * stride + lane] = value_of(b if value_of(a, i, lane) != 0 else c, i, lane)
    elif op == p.REQUIRE:
        for i in range(now.n):
            for j in range(lanes.count):
                if value_of(a, i, lanes.numbers[j]) == 0:
                    stop(block, lanes.numbers[j], FAULT)
    else:
        return False
    return True


cdef Py_ssize_t split(Lanes lanes, const double *values) noexcept nogil:
    cdef Lane others[<int>LANES]
    cdef Lane lane
    cdef Lane *numbers = lanes.numbers
    cdef uint64_t first = bits_of(values[numbers[0]])
    cdef Py_ssize_t i, same = 1
    while same < lanes.count and bits_of(values[numbers[same]]) == first:
        same += 1
    for i in range(same, lanes.count):
        lane = numbers[i]
        numbers[same] = others[i - same] = lane
        same += bits_of(values[lane]) == first
    if same < lanes.count:
        memcpy(numbers + same, others, lanes.count - same)
    return same
