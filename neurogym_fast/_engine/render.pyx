# cython: boundscheck=False, wraparound=False, cdivision=True
"""Turns the strokes of an evaluated trial into rows of a batch, without the GIL."""

cimport numpy as cnp
from libc.stdint cimport int32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from .evaluate cimport DONE, FAULT, NO_MEMORY, at
from .kernels cimport NGF_BLOCK
from .program cimport INCREASE, NOISE, SCALE, SET

cdef enum:
    ROWS_PER_STROKE = 6  # with fewer, finding the bands costs more than it saves

ctypedef fused real:
    float
    double

ctypedef fused stored:
    float
    double
    int32_t
    int64_t


cdef bint reserve(Scratch *scratch, int64_t size) noexcept nogil:
    if size > scratch.size or scratch.data == NULL:
        free(scratch.data)
        scratch.data = malloc(size + size // 2 + 1)
        scratch.size = 0 if scratch.data == NULL else size + size // 2
    return scratch.data != NULL


cdef bint prepare_noise(Painter *painter, const Processor *cpu, int64_t first, int64_t count) noexcept nogil:
    cdef int64_t block = first // NGF_BLOCK, stop = (first + count + NGF_BLOCK - 1) // NGF_BLOCK
    if painter.first_block <= block and stop <= painter.first_block + painter.block_count:
        return True
    if not reserve(&painter.noise, (stop - block) * NGF_BLOCK * sizeof(float)):
        return False
    painter.kernels.normals(cpu.position.key, cpu.position.trial, block, stop - block,
                            <float *>painter.noise.data)
    painter.first_block, painter.block_count = block, stop - block
    return True


cdef Status apply(Painter *painter, const Processor *cpu, const Stroke *stroke, real *canvas,
                  int64_t stride, int64_t first, int64_t count) noexcept nogil:
    # `canvas` holds `count` rows of the trial, from row `first`.
    cdef double start = at(cpu, stroke.start)[0], stop = at(cpu, stroke.stop)[0]
    if not 0 <= start <= stop < 1e15:
        return FAULT
    cdef int64_t top = max(<int64_t>start, first), rows = min(<int64_t>stop, first + count) - top
    cdef int64_t skipped = top - <int64_t>start, width = stroke.width, row, i, channel, place, advance = 0
    if rows <= 0:
        return DONE
    cdef const double *channels = at(cpu, stroke.channel)
    cdef const double *values = at(cpu, stroke.value)
    cdef const float *noise = NULL
    for i in range(width if stroke.scattered else 1):
        if not 0 <= channels[i] <= stride - (1 if stroke.scattered else width):
            return FAULT
    if stroke.brush == NOISE:
        if not 0 <= values[0] < 1e15:
            return FAULT
        place = <int64_t>values[0] + skipped * width
        if not prepare_noise(painter, cpu, place, rows * width):
            return NO_MEMORY
        noise = <float *>painter.noise.data + place - painter.first_block * NGF_BLOCK
    elif stroke.rows > 1:
        if skipped + rows > stroke.rows:
            return FAULT
        values, advance = values + skipped * width, width

    cdef real *out = canvas + (top - first) * stride
    if not stroke.scattered:
        out += <int64_t>channels[0]
        if stroke.brush == SET and width == 1:
            for row in range(rows):
                out[row * stride] = <real>values[row * advance]
            return DONE
        if real is float:
            if stroke.brush == NOISE:
                painter.kernels.add_noise(out, stride, rows, width, noise, values[1], values[2])
                return DONE
            if stroke.brush == INCREASE and advance == 0:
                painter.kernels.add(out, stride, rows, width, values)
                return DONE
        if stroke.brush == SET or stroke.brush == INCREASE:
            for _ in range(rows):
                if stroke.brush == SET:
                    for i in range(width):
                        out[i] = <real>values[i]
                else:
                    for i in range(width):
                        out[i] = <real>(out[i] + values[i])
                out, values = out + stride, values + advance
            return DONE
    for i in range(width):
        channel = <int64_t>channels[i] if stroke.scattered else i
        for row in range(rows):
            place = row * stride + channel
            if stroke.brush == NOISE:
                out[place] += <real>values[1] + <real>noise[row * width + i] * <real>values[2]
            elif stroke.brush == INCREASE:
                out[place] = <real>(out[place] + values[row * advance + i])
            elif stroke.brush == SCALE:
                out[place] = <real>(out[place] * values[row * advance + i])
            else:
                out[place] = <real>values[row * advance + i]
    return DONE


cdef inline void convert(const real *canvas, int64_t step, stored *out, int64_t rows,
                         const Target *target) noexcept nogil:
    cdef int64_t row, i, width = target.width, stride = target.row_stride // <int64_t>sizeof(stored)
    cdef stored value
    if width == 1 and step == 0:
        value = <stored>canvas[0]
        for row in range(rows):
            out[row * stride] = value
        return
    for row in range(rows):
        for i in range(width):
            out[row * stride + i] = <stored>canvas[row * step + i]


cdef inline void deliver(Painter *painter, const real *canvas, int64_t step, int64_t rows,
                         const Target *target, char *out) noexcept nogil:
    # Copy rows that lie `step` values apart in `canvas`. With 0, one row is repeated.
    cdef int64_t words = sizeof(canvas[0]) // 4
    if target.type_number == (cnp.NPY_FLOAT if words == 1 else cnp.NPY_DOUBLE):
        painter.kernels.copy(<float *>out, target.row_stride // 4, rows, target.width * words,
                             <float *>canvas, step * words)
    elif target.type_number == cnp.NPY_INT64:
        convert(canvas, step, <int64_t *>out, rows, target)
    elif target.type_number == cnp.NPY_FLOAT:
        convert(canvas, step, <float *>out, rows, target)
    elif target.type_number == cnp.NPY_DOUBLE:
        convert(canvas, step, <double *>out, rows, target)
    else:
        convert(canvas, step, <int32_t *>out, rows, target)


cdef Status paint_as(real *canvas, Painter *painter, const Processor *cpu, const Stroke *strokes,
                     int64_t count, int64_t first, int64_t rows, const Target *target,
                     char *out) noexcept nogil:
    # Rows of a time-major batch lie far apart, so they are painted in cache and then copied out.
    # A long trial goes band by band: between two ends of strokes, rows without noise are all alike.
    cdef int64_t i, painted, stop, last = first + rows, row_bytes = target.width * sizeof(real)
    cdef double start, end
    cdef bint varies, by_bands = rows >= ROWS_PER_STROKE * count
    cdef Status status
    if not reserve(&painter.canvas, rows * row_bytes):
        return NO_MEMORY
    canvas = <real *>painter.canvas.data
    while first < last:
        stop, varies = last, not by_bands
        for i in range(count if by_bands else 0):
            start, end = at(cpu, strokes[i].start)[0], at(cpu, strokes[i].stop)[0]
            if first < start < stop:
                stop = <int64_t>start
            elif start <= first < end:
                stop = <int64_t>end if end < stop else stop
                varies |= strokes[i].brush == NOISE or strokes[i].rows > 1
        stop = max(stop, first + 1)
        painted = stop - first if varies else 1
        memset(canvas, 0, painted * row_bytes)
        for i in range(count):
            status = apply(painter, cpu, strokes + i, canvas, target.width, first, painted)
            if status != DONE:
                return status
        deliver(painter, canvas, target.width if varies else 0, stop - first, target, out)
        out += (stop - first) * target.row_stride
        first = stop
    return DONE


cdef Status paint(Painter *painter, const Processor *cpu, const Stroke *strokes, const Layer *layer,
                  int64_t first, int64_t rows, const Target *target, char *out) noexcept nogil:
    strokes += layer.first
    if layer.single:
        return paint_as(<float *>NULL, painter, cpu, strokes, layer.count, first, rows, target, out)
    return paint_as(<double *>NULL, painter, cpu, strokes, layer.count, first, rows, target, out)
