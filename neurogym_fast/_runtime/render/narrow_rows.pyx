# cython: boundscheck=False, wraparound=False, cdivision=True
"""Renders narrow rows through a tile, without the GIL. See narrow_rows.pxd."""

cimport numpy as cnp
from libc.math cimport fabs
from libc.stdint cimport int32_t, uintptr_t
from libc.string cimport memset

from neurogym_fast._kernels.kernels cimport NGF_LANES, NGF_NARROW, ngf_bits
from neurogym_fast._runtime.interpreter cimport DONE, FAULT
from neurogym_fast._runtime.program cimport IN_SINGLE, INCREASE, NOISE, ONLY_SETS, SCALE, SET
from neurogym_fast._runtime.render.wide_rows cimport find_noise
from neurogym_fast._runtime.render.write_layout cimport Patch, place_write, reserve

cdef enum:
    LINE = 64
    MOST_CELLS = 1 << 18  # a larger tile would not stay in cache


cdef void prepare_tile(Tile *tile, const Target *target, int64_t steps, int mixing) noexcept nogil:
    cdef int64_t itemsize = 8 if target.type_number == cnp.NPY_INT64 else 4
    tile.planes = tile.column = NULL
    tile.pitch = ((steps + NGF_LANES - 1) // NGF_LANES | 1) * NGF_LANES  # an odd number of cache lines
    if target.type_number == cnp.NPY_DOUBLE or target.column_stride != target.width * itemsize:
        return
    if mixing > <int>(IN_SINGLE if target.type_number == cnp.NPY_FLOAT else ONLY_SETS):
        return
    if not (0 < target.width <= NGF_NARROW and tile.pitch <= MOST_CELLS // (TILE_COLUMNS * target.width)):
        return
    if reserve(&tile.memory, TILE_COLUMNS * target.width * tile.pitch * 4 + LINE):
        tile.planes = <uint32_t *>(<char *>tile.memory.data + -<uintptr_t>tile.memory.data % LINE)


cdef void begin_column(Tile *tile, const Target *target, int64_t number) noexcept nogil:
    if tile.planes != NULL:
        tile.column = tile.planes + number * target.width * tile.pitch
        memset(tile.column, 0, target.width * tile.pitch * 4)


cdef inline bint is_label(double value) noexcept nogil:
    return fabs(value) <= 2147483647.0


cdef inline bint render_steady(const ngf_kernels *kernels, uint32_t *plane, int32_t start, int32_t stop,
                               int kind, double value, bint holds_labels, bint is_blank) noexcept nogil:
    cdef uint32_t bits
    if holds_labels:
        if not is_label(value):
            return False
        bits = <int32_t>value
    elif kind == SET or (kind == INCREASE and is_blank):
        bits = ngf_bits(<float>(value if kind == SET else 0.0 + value))
    else:
        kernels.plane_change(plane, start, stop, value if kind == SCALE else 1,
                             -0.0 if kind == SCALE else value)
        return True
    if stop == start + 1:
        plane[start] = bits
    else:
        kernels.plane_set(plane, start, stop, bits)
    return True


cdef bint render_others(const Tile *tile, Renderer *renderer, const Processor *cpu, const Patch *patch,
                        int64_t top, int32_t start, int32_t stop, const Target *target) noexcept nogil:
    # A patch that varies or is scattered. Its row `top` goes to step `start`.
    cdef uint32_t *planes[NGF_NARROW]
    cdef const double *values = patch.values
    cdef const float *noise = NULL
    cdef bint holds_labels = target.type_number != cnp.NPY_FLOAT
    cdef int64_t i, step
    if patch.width > NGF_NARROW:
        return False
    for i in range(patch.width):
        if patch.channels == NULL:
            planes[i] = tile.column + (patch.left + i) * tile.pitch
        elif 0 <= patch.channels[i] <= target.width - 1:
            planes[i] = tile.column + <int64_t>patch.channels[i] * tile.pitch
        else:
            return False
    if patch.kind == NOISE:
        if find_noise(renderer, cpu, patch, top, stop - start, &noise) != DONE:
            return False
        renderer.kernels.plane_noise(planes, patch.width, start, stop, noise, patch.mean[0], patch.scale[0])
        return True
    if not patch.varies:
        for i in range(patch.width):
            if not render_steady(renderer.kernels, planes[i], start, stop, patch.kind, values[i],
                                 holds_labels, False):
                return False
        return True
    values += (top - patch.start) * patch.width
    if holds_labels:
        for step in range(start, stop):
            for i in range(patch.width):
                if not is_label(values[i]):
                    return False
                planes[i][step] = <int32_t>values[i]
            values += patch.width
    elif patch.kind != SCALE:
        renderer.kernels.plane_values(planes, patch.width, start, stop, values, patch.kind == INCREASE)
    return patch.kind != SCALE


cdef Status render_narrow(Tile *tile, Renderer *renderer, const Processor *cpu, const Write *writes,
                          const Array *array, int64_t first, int64_t rows, int64_t step,
                          const Target *target) noexcept nogil:
    cdef bint holds_labels = target.type_number != cnp.NPY_FLOAT
    cdef int64_t number, i, start, stop
    cdef int32_t blank[NGF_NARROW]  # the step from which each plane still holds zeros
    cdef Patch patch, other
    for i in range(NGF_NARROW):
        blank[i] = step
    for number in range(array.first, array.first + array.count):
        if not place_write(cpu, writes + number, target.width, &patch):
            return FAULT
        start, stop = step + max(patch.start - first, 0), step + min(patch.stop - first, rows)
        if start >= stop:
            continue
        if patch.varies or patch.channels != NULL:
            other = patch  # so that `patch` can stay in registers
            if not render_others(tile, renderer, cpu, &other, start - step + first, start, stop, target):
                return FAULT
            for i in range(NGF_NARROW):
                blank[i] = max(blank[i], <int32_t>stop)
        else:
            for i in range(patch.left, patch.right):
                if not render_steady(renderer.kernels, tile.column + i * tile.pitch, start, stop, patch.kind,
                                     patch.values[i - patch.left], holds_labels, start >= blank[i]):
                    return FAULT
                blank[i] = max(blank[i], <int32_t>stop)
    return DONE


cdef void turn_tile(Tile *tile, const ngf_kernels *kernels, const Target *target, int64_t first_column,
                    int64_t columns, int64_t steps) noexcept nogil:
    if tile.planes != NULL:
        kernels.turn(target.data + first_column * target.column_stride, target.row_stride, tile.planes,
                     tile.pitch, columns * target.width, steps, target.type_number == cnp.NPY_INT64)
        tile.column = NULL
