# cython: boundscheck=False, wraparound=False, cdivision=True
"""Draws for many envs at once, without the GIL. See lane_draws.pxd."""

from neurogym_fast._kernels.kernels cimport NGF_FOR_DRAWS, ngf_threefry
from neurogym_fast._random.keyed_stream cimport as_unit, start_trial
from neurogym_fast._random.samplers cimport mask_for
from neurogym_fast._runtime cimport program as p
from neurogym_fast._runtime.interpreter cimport FAULT
from neurogym_fast._runtime.lanes cimport Operand, is_dense, operand, stop, value_of

cdef enum:
    FEW = 16  # draws. One env's kernel makes more of them about as quickly as it makes one


cdef void encrypt(LaneDraws *draws, Py_ssize_t lane) noexcept nogil:
    cdef uint32_t key[4]
    cdef uint32_t counter[4]
    cdef uint32_t words[4]
    cdef int i
    for i in range(4):
        key[i] = draws.streams[i][lane]
    counter[0], counter[1] = draws.groups[lane], NGF_FOR_DRAWS
    counter[2], counter[3] = draws.streams[4][lane], draws.streams[5][lane]
    ngf_threefry(key, counter, words)
    for i in range(4):
        draws.words[i][lane] = words[i]


cdef inline void encrypt_all(LaneDraws *draws, const Block *block, Lanes lanes) noexcept nogil:
    # Make the group of each lane's next word, if many need theirs. The other lanes get again what they have.
    cdef Py_ssize_t i, lane, missing = 0
    if not is_dense(block, lanes):
        return
    for i in range(lanes.count):
        lane = lanes.numbers[i]
        missing += draws.groups[lane] != <uint32_t>(draws.drawn[lane] >> 2)
        draws.groups[lane] = <uint32_t>(draws.drawn[lane] >> 2)
    if missing:
        draws.kernels.lane_words(draws.streams[0], draws.groups, <int>LANES, block.span, draws.words[0])


cdef inline uint64_t next_word(LaneDraws *draws, Py_ssize_t lane) noexcept nogil:
    cdef int64_t place = draws.drawn[lane]
    if draws.groups[lane] != <uint32_t>(place >> 2):
        draws.groups[lane] = <uint32_t>(place >> 2)
        encrypt(draws, lane)
    draws.drawn[lane] = place + 1
    return draws.words[place & 3][lane]


cdef inline void draw_units(LaneDraws *draws, Lanes lanes, double *out) noexcept nogil:
    cdef Py_ssize_t i, lane
    cdef uint64_t high
    for i in range(lanes.count):
        lane = lanes.numbers[i]
        high = next_word(draws, lane)
        out[lane] = as_unit(high << 32 | next_word(draws, lane))


cdef inline void draw_integers(LaneDraws *draws, Block *block, Lanes lanes, Operand tops,
                               double *out) noexcept nogil:
    cdef Py_ssize_t i, lane
    cdef uint32_t top, value
    for i in range(lanes.count):
        lane = lanes.numbers[i]
        if not 0 <= value_of(tops, 0, lane) < 4294967295.0:
            stop(block, lane, FAULT)
            continue
        top = <uint32_t>value_of(tops, 0, lane)
        value = top + 1 if top else 0
        while value > top:
            value = <uint32_t>next_word(draws, lane) & mask_for(top)
        out[lane] = value


cdef bint draw(LaneDraws *draws, Block *block, Lanes lanes, const Instruction *now) noexcept nogil:
    cdef Operand a = operand(block, now.a)
    cdef double *out = block.registers + now.out * block.stride
    cdef uint64_t places[<int>LANES]
    cdef Py_ssize_t i, j, lane
    cdef int op = now.op
    if op == p.UP_TO or op == p.UNIT and now.n <= FEW:
        for i in range(now.n):
            encrypt_all(draws, block, lanes)
            if op == p.UNIT:
                draw_units(draws, lanes, out + i * block.stride)
            else:
                draw_integers(draws, block, lanes, a, out + i * block.stride)
        return True
    if op == p.RESERVE or op == p.NORMALS and not now.check and now.n * block.span <= FEW * lanes.count:
        for j in range(block.span if op == p.NORMALS else 0):
            places[j] = 0
        for j in range(lanes.count):
            lane = lanes.numbers[j]
            if not 0 <= value_of(a, 0, lane) < 2.0 ** 53:
                stop(block, lane, FAULT)
            elif op == p.NORMALS:
                places[lane] = <int64_t>value_of(a, 0, lane)
            else:
                out[lane] = draws.normals_drawn[lane]
                draws.normals_drawn[lane] += <int64_t>value_of(a, 0, lane)
        for i in range(now.n if op == p.NORMALS else 0):
            draws.kernels.lane_normals(draws.streams[0], places, i, <int>LANES, block.span,
                                       out + i * block.stride)
        return True
    if op != p.NORMALS:
        encrypt_all(draws, block, lanes)
    return False


cdef void lend(const LaneDraws *draws, Py_ssize_t lane, Processor *cpu) noexcept nogil:
    cdef int64_t i, drawn = draws.drawn[lane]
    for i in range(4):
        cpu.position.key[i], cpu.position.words[i] = draws.streams[i][lane], draws.words[i][lane]
    start_trial(&cpu.position, cpu.position.key[3],
                <uint64_t>draws.streams[5][lane] << 32 | draws.streams[4][lane])
    cpu.position.counter[0] = <uint32_t>(drawn >> 2)
    if draws.groups[lane] == cpu.position.counter[0]:  # always, if some of its words have been drawn
        cpu.position.counter[0] += 1
        cpu.position.used = drawn & 3
    cpu.spares[0], cpu.spares[1] = draws.spares[lane][0], draws.spares[lane][1]
    cpu.position.normals_drawn = draws.normals_drawn[lane]


cdef void take_back(LaneDraws *draws, Py_ssize_t lane, const Processor *cpu) noexcept nogil:
    cdef int i
    draws.drawn[lane] = 4 * (<int64_t>cpu.position.counter[0] - 1) + cpu.position.used
    draws.spares[lane][0], draws.spares[lane][1] = cpu.spares[0], cpu.spares[1]
    draws.normals_drawn[lane] = cpu.position.normals_drawn
    if cpu.position.used < 4:
        draws.groups[lane] = cpu.position.counter[0] - 1
        for i in range(4):
            draws.words[i][lane] = cpu.position.words[i]
