from libc.stdint cimport int64_t

from neurogym_fast._kernels.kernels cimport NGF_BLOCK, NGF_LANES, NGF_NARROW, ngf_kernels
from neurogym_fast._runtime.interpreter cimport DONE, FAULT, NO_MEMORY, Processor, Status
from neurogym_fast._runtime.program cimport Array, Write
from neurogym_fast._runtime.render.write_layout cimport LayoutCache, Patch, Scratch

cdef enum:
    MARGIN = NGF_LANES * NGF_NARROW  # floats on both sides of the noise, which a kernel may read


cdef struct Target:
    # The array that receives `ob` or `gt`. Strides are in bytes, and each row is contiguous.
    char *data
    int64_t row_stride, column_stride
    int64_t width
    int type_number    # NumPy's float32, float64, int32 or int64


cdef struct Renderer:
    const ngf_kernels *kernels
    Scratch buffer, noise
    int64_t first_block, block_count   # the trial's noise that `noise` holds
    int64_t length                     # the trial's steps
    LayoutCache cache


# Render rows [first, first + rows) of a trial to `out`, where the caller guarantees room for them.
cdef Status render(Renderer *renderer, const Processor *cpu, const Write *writes, const Array *array,
                   int64_t first, int64_t rows, const Target *target, char *out) noexcept nogil
cdef bint prepare_noise(Renderer *renderer, const Processor *cpu, int64_t first, int64_t count) noexcept nogil


cdef inline Status find_noise(Renderer *renderer, const Processor *cpu, const Patch *patch, int64_t top,
                              int64_t rows, const float **noise) noexcept nogil:
    if not 0 <= patch.values[0] < 1e15:
        return FAULT
    cdef int64_t place = <int64_t>patch.values[0] + (top - patch.start) * patch.width
    cdef int64_t offset = place - renderer.first_block * NGF_BLOCK
    if offset < 0 or offset + rows * patch.width > renderer.block_count * NGF_BLOCK:
        if not prepare_noise(renderer, cpu, place, rows * patch.width):
            return NO_MEMORY
        offset = place - renderer.first_block * NGF_BLOCK
    noise[0] = <float *>renderer.noise.data + MARGIN + offset
    return DONE
