# cython: boundscheck=False, wraparound=False, cdivision=True
"""Turns the writes of an evaluated trial into rows of a batch, without the GIL."""

cimport numpy as cnp
from libc.stdint cimport int32_t
from libc.string cimport memset

from neurogym_fast._runtime.interpreter cimport DONE, FAULT, NO_MEMORY
from neurogym_fast._runtime.program cimport INCREASE, NOISE, SET
from neurogym_fast._runtime.render.write_layout cimport (
    Band,
    Patch,
    WriteLayout,
    cached_layout,
    lay_out,
    reserve,
)

cdef enum:
    NARROW = 4  # channels that are too few for a vector loop

ctypedef fused real:
    float
    double

ctypedef fused stored:
    float
    double
    int32_t
    int64_t


cdef bint prepare_noise(Renderer *renderer, const Processor *cpu, int64_t first,
                        int64_t count) noexcept nogil:
    cdef int64_t block = first // NGF_BLOCK, stop = (first + count + NGF_BLOCK - 1) // NGF_BLOCK
    if not reserve(&renderer.noise, ((stop - block) * NGF_BLOCK + 2 * MARGIN) * sizeof(float)):
        return False
    renderer.kernels.normals(cpu.position.key, cpu.position.trial, block, stop - block,
                             <float *>renderer.noise.data + MARGIN)
    renderer.first_block, renderer.block_count = block, stop - block
    return True


cdef inline real written(int kind, real old, double value) noexcept nogil:
    return <real>(old + value if kind == INCREASE else value if kind == SET else old * value)


cdef Status apply(Renderer *renderer, const Processor *cpu, const Patch *patch, real *buffer, int64_t stride,
                  int64_t first, int64_t last) noexcept nogil:
    # `buffer` holds rows [first, last) of the trial.
    cdef int64_t top = max(patch.start, first), rows = min(patch.stop, last) - top
    cdef int64_t width = patch.width, row, i, place, advance = 0
    cdef const double *values = patch.values
    cdef const float *noise = NULL
    cdef real *out = buffer + (top - first) * stride + patch.left
    cdef int kind = patch.kind
    cdef Status status
    if rows <= 0:
        return DONE
    if kind == NOISE:
        status = find_noise(renderer, cpu, patch, top, rows, &noise)
        if status != DONE:
            return status
    elif patch.varies:
        values, advance = values + (top - patch.start) * width, width

    if patch.channels == NULL:
        if real is float:
            if kind == NOISE:
                renderer.kernels.add_noise(out, stride, rows, width, noise, patch.mean[0], patch.scale[0])
                return DONE
            if kind == INCREASE:
                renderer.kernels.add(out, stride, rows, width, values, advance)
                return DONE
        if kind != NOISE and width > NARROW:
            for _ in range(rows):
                for i in range(width):
                    out[i] = written(kind, out[i], values[i])
                out, values = out + stride, values + advance
            return DONE
    for i in range(width):
        if patch.channels != NULL and not 0 <= patch.channels[i] <= stride - 1:
            return FAULT
        place = i if patch.channels == NULL else <int64_t>patch.channels[i]
        for row in range(rows):
            if kind == NOISE:
                out[place] += <real>patch.mean[0] + <real>noise[row * width + i] * <real>patch.scale[0]
            else:
                out[place] = written(kind, out[place], values[row * advance + i])
            place += stride
    return DONE


cdef inline void convert(const real *buffer, int64_t step, stored *out, int64_t rows,
                         const Target *target) noexcept nogil:
    cdef int64_t row, i, width = target.width, stride = target.row_stride // <int64_t>sizeof(stored)
    cdef stored value
    if width == 1 and step == 0:
        value = <stored>buffer[0]
        for row in range(rows):
            out[row * stride] = value
        return
    for row in range(rows):
        for i in range(width):
            out[row * stride + i] = <stored>buffer[row * step + i]


cdef inline bint has_type(const Target *target, const real *like) noexcept nogil:
    return target.type_number == <int>(cnp.NPY_FLOAT if sizeof(like[0]) == 4 else cnp.NPY_DOUBLE)


cdef inline void copy_rows(Renderer *renderer, real *out, int64_t stride, int64_t rows, int64_t width,
                           const real *source, int64_t step) noexcept nogil:
    cdef int64_t words = sizeof(source[0]) // 4
    renderer.kernels.copy(<float *>out, stride * words, rows, width * words, <float *>source, step * words)


cdef inline void deliver(Renderer *renderer, const real *buffer, int64_t step, int64_t rows,
                         const Target *target, char *out) noexcept nogil:
    # Copy rows that lie `step` values apart in `buffer`. With 0, one row is repeated.
    if has_type(target, buffer):
        copy_rows(renderer, <real *>out, target.row_stride // <int64_t>sizeof(real), rows, target.width,
                  buffer, step)
    elif target.type_number == cnp.NPY_INT64:
        convert(buffer, step, <int64_t *>out, rows, target)
    elif target.type_number == cnp.NPY_FLOAT:
        convert(buffer, step, <float *>out, rows, target)
    elif target.type_number == cnp.NPY_DOUBLE:
        convert(buffer, step, <double *>out, rows, target)
    else:
        convert(buffer, step, <int32_t *>out, rows, target)


cdef inline Status render_band(real *buffer, Renderer *renderer, const Processor *cpu, const Band *band,
                               int64_t first, int64_t rows, const Target *target, char *out) noexcept nogil:
    # The steady patches go on one row, `base`. Rows of a time-major batch lie far apart, so those that
    # take several passes are rendered in cache, and then copied out.
    cdef const Patch *patch
    cdef int64_t i, j, width = target.width
    cdef real *base = buffer + rows * width
    cdef Status status
    if width <= NARROW:
        memset(base, 0, NARROW * sizeof(real))
    else:
        memset(base, 0, width * sizeof(real))
    for i in range(band.steady):
        patch = band.patches[i]
        if patch.channels == NULL and patch.width <= NARROW:
            for j in range(min(patch.width, NARROW)):
                base[patch.left + j] = written(patch.kind, base[patch.left + j], patch.values[j])
        else:
            status = apply(renderer, cpu, patch, base, width, first, first + 1)
            if status != DONE:
                return status
    if band.count == band.steady:
        deliver(renderer, base, 0, rows, target, out)
        return DONE

    copy_rows(renderer, buffer, width, rows, width, base, 0)
    for i in range(band.steady, band.count):
        status = apply(renderer, cpu, band.patches[i], buffer, width, first, first + rows)
        if status != DONE:
            return status
    deliver(renderer, buffer, width, rows, target, out)
    return DONE


cdef inline Status render_bands(real *buffer, Renderer *renderer, const Processor *cpu, const Band *band,
                                int64_t first, int64_t last, const Target *target, char *out) noexcept nogil:
    cdef int64_t rows
    cdef Status status
    while band.stop <= first:
        band += 1
    while first < last:
        rows = min(band.stop, last) - first
        status = render_band(buffer, renderer, cpu, band, first, rows, target, out)
        if status != DONE:
            return status
        first, band, out = first + rows, band + 1, out + rows * target.row_stride
    return DONE


cdef Status render(Renderer *renderer, const Processor *cpu, const Write *writes, const Array *array,
                   int64_t first, int64_t rows, const Target *target, char *out) noexcept nogil:
    cdef WriteLayout *layout = cached_layout(&renderer.cache, cpu, array)
    cdef Status status
    if layout.era == 0:
        status = lay_out(layout, cpu, writes + array.first, array.count, renderer.length, target.width)
        if status != DONE:
            return status
        layout.era = renderer.cache.era
    if not reserve(&renderer.buffer, ((rows + 1) * target.width + NARROW) * (4 if array.single else 8)):
        return NO_MEMORY
    cdef void *buffer = renderer.buffer.data
    if array.single:
        return render_bands(<float *>buffer, renderer, cpu, layout.bands, first, first + rows, target, out)
    return render_bands(<double *>buffer, renderer, cpu, layout.bands, first, first + rows, target, out)
