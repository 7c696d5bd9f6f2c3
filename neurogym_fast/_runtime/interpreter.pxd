from libc.math cimport fabs, isfinite
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy
from numpy.random cimport bitgen_t

from neurogym_fast._random.keyed_stream cimport Position
from neurogym_fast._runtime.program cimport WHOLE, Instruction, Loop

cpdef enum Status:
    DONE
    UNKNOWN_PATH   # a branch has no case for this trial yet
    UNCHECKED      # this trial should be compared with the Python loop
    NEEDS_LOOP     # the path leads into a task that only Python can run
    FAULT          # Python would have raised, or a value does not fit a double
    NO_MEMORY
    PAUSED         # the machine has worked for long, and lets Python see to signals


cdef struct Processor:
    # What one thread needs to evaluate a trial.
    const Instruction *instructions
    const double *constants
    const Loop *loops
    double *registers
    Position position
    bitgen_t bits
    double spares[2]   # NumPy makes some normals in pairs: what the task's generators and np.random have left
    int leaf           # the result


cdef inline const double *at(const Processor *cpu, int address) noexcept nogil:
    if address >= 0:
        return cpu.registers + address
    return cpu.constants + ~address


cdef inline uint64_t bits_of(double value) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &value, sizeof(bits))
    return bits


cdef inline bint passes(int check, double *value) noexcept nogil:
    if check == WHOLE:
        value[0] += 0.0  # integers have no negative zero
        return fabs(value[0]) < 9007199254740992.0
    return isfinite(value[0])


cdef inline Py_ssize_t find_case(const double *cases, Py_ssize_t count, double value) noexcept nogil:
    cdef Py_ssize_t first = 0, half
    if count == 0:
        return -1
    while count > 1:
        half = count >> 1
        first += half * (cases[first + half] <= value)
        count -= half
    return first if cases[first] == value else -1


cdef void map_arithmetic(int op, int steps, const double *a, const double *b, double *out,
                         Py_ssize_t n) noexcept nogil
cdef void call_numpy(const Loop *loop, int steps, const double *a, const double *b, double *out,
                     Py_ssize_t n) noexcept nogil
# Carry out an instruction for which `evaluate` has no code of its own. Return false for a fault.
cdef bint run_array_op(Processor *cpu, const Instruction *now, const double *a, const double *b,
                       double *out) noexcept nogil
cdef Status evaluate(Processor *cpu, const double *state, int64_t first) noexcept nogil
