# Registers for a block of envs, each of which has a lane. An instruction is decoded once for all the lanes
# that have come to it, and the loop over them vectorises.
#
# The paths of an entry form a tree, and a register is written only on the way down. So an instruction may
# also write to the lanes that wait at an earlier branch: they have nothing in that register yet.

from neurogym_fast._runtime.interpreter cimport Status
from neurogym_fast._runtime.program cimport Instruction, Loop

cdef enum:
    LANES = 256

ctypedef unsigned char Lane


cdef struct Lanes:
    # Those that are on the same path, in rising order.
    Lane *numbers
    Py_ssize_t count


cdef struct Block:
    double *registers           # register r of a lane is at r * stride + lane
    const double *constants
    const Loop *loops
    Py_ssize_t stride
    Py_ssize_t span             # the lanes in use are among the first so many
    Py_ssize_t stops            # how many have a status other than DONE
    unsigned char statuses[<int>LANES]


cdef struct Operand:
    # Value i of a lane is at i * step + (lane & mask). The mask of a constant is 0.
    const double *data
    Py_ssize_t step, mask


cdef inline Operand operand(const Block *block, int address) noexcept nogil:
    if address >= 0:
        return Operand(block.registers + address * block.stride, block.stride, -1)
    return Operand(block.constants + ~address, 1, 0)


cdef inline double value_of(Operand values, Py_ssize_t i, Py_ssize_t lane) noexcept nogil:
    return values.data[i * values.step + (lane & values.mask)]


cdef inline void stop(Block *block, Py_ssize_t lane, Status status) noexcept nogil:
    block.statuses[lane] = status
    block.stops += 1


cdef inline void fill_register(const Block *block, Lanes lanes, double *out, const double *values,
                               Py_ssize_t mask) noexcept nogil:
    cdef Py_ssize_t i
    cdef double fixed = values[0]
    if not is_dense(block, lanes):
        for i in range(lanes.count):
            out[lanes.numbers[i]] = values[lanes.numbers[i] & mask]
    elif mask:
        for i in range(block.span):
            out[i] = values[i]
    else:
        for i in range(block.span):
            out[i] = fixed


cdef inline bint is_dense(const Block *block, Lanes lanes) noexcept nogil:
    # Whether it is quicker to work on all lanes than to pick these.
    return 8 * lanes.count >= block.span


# Carry out an instruction that only reads and writes registers. Return false if it has no form for lanes.
cdef bint compute(Block *block, Lanes lanes, const Instruction *now) noexcept nogil
# Move the lanes that have the first one's value to the front, and return their number.
cdef Py_ssize_t split(Lanes lanes, const double *values) noexcept nogil
