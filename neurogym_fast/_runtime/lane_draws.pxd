# The random numbers of a block of envs. Each lane gets those of a Position, but all are made together.

from libc.math cimport NAN
from libc.stdint cimport int64_t, uint32_t, uint64_t

from neurogym_fast._kernels.kernels cimport ngf_kernels
from neurogym_fast._runtime.interpreter cimport Processor
from neurogym_fast._runtime.lanes cimport LANES, Block, Lanes
from neurogym_fast._runtime.program cimport Instruction


cdef struct LaneDraws:
    const ngf_kernels *kernels
    uint32_t streams[6][<int>LANES]  # the four words of the key, and the two of the trial's number
    uint32_t words[4][<int>LANES]
    uint32_t groups[<int>LANES]      # the group that `words` holds
    int64_t drawn[<int>LANES]        # words
    int64_t normals_drawn[<int>LANES]
    double spares[<int>LANES][2]     # as a Processor has them


cdef inline void start_lane(LaneDraws *draws, Py_ssize_t lane, const uint32_t *key,
                            uint64_t trial) noexcept nogil:
    cdef int i
    for i in range(4):
        draws.streams[i][lane] = key[i]
    draws.streams[4][lane], draws.streams[5][lane] = <uint32_t>trial, <uint32_t>(trial >> 32)
    draws.drawn[lane] = draws.normals_drawn[lane] = 0
    draws.groups[lane], draws.spares[lane][0], draws.spares[lane][1] = <uint32_t>-1, NAN, NAN


# Carry out a draw. Return false if it has no form for lanes, or if that would be slower.
cdef bint draw(LaneDraws *draws, Block *block, Lanes lanes, const Instruction *now) noexcept nogil
# Move a lane's place in its numbers to a processor, and back.
cdef void lend(const LaneDraws *draws, Py_ssize_t lane, Processor *cpu) noexcept nogil
cdef void take_back(LaneDraws *draws, Py_ssize_t lane, const Processor *cpu) noexcept nogil
