from libc.stdint cimport int64_t

from .evaluate cimport Processor, Status
from .kernels cimport ngf_kernels
from .program cimport Layer, Stroke
from .sketch cimport Book, Scratch


cdef struct Target:
    # The array that receives `ob` or `gt`. Strides are in bytes, and each row is contiguous.
    char *data
    int64_t row_stride, column_stride
    int64_t width
    int type_number    # NumPy's float32, float64, int32 or int64


cdef struct Painter:
    const ngf_kernels *kernels
    Scratch canvas, noise
    int64_t first_block, block_count   # the trial's noise that `noise` holds
    int64_t length                     # the trial's steps
    Book book


# Paint rows [first, first + rows) of a trial to `out`, where the caller guarantees room for them.
cdef Status paint(Painter *painter, const Processor *cpu, const Stroke *strokes, const Layer *layer,
                  int64_t first, int64_t rows, const Target *target, char *out) noexcept nogil
cdef bint prepare_noise(Painter *painter, const Processor *cpu, int64_t first, int64_t count) noexcept nogil
