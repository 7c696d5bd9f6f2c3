from numpy.random cimport bitgen_t

from neurogym_fast._random.keyed_stream cimport Position
from neurogym_fast._runtime.program cimport Instruction, Loop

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
    bint has_spare     # NumPy's polar method makes normals in pairs
    double spare
    int leaf           # the result


cdef inline const double *at(const Processor *cpu, int address) noexcept nogil:
    if address >= 0:
        return cpu.registers + address
    return cpu.constants + ~address


cdef Status evaluate(Processor *cpu, const double *state) noexcept nogil
