# cython: boundscheck=False, wraparound=False, cdivision=True
"""Checks a trial's writes and sorts them into bands, without the GIL. See write_layout.pxd."""

from libc.stdint cimport INT64_MAX

from neurogym_fast._runtime.interpreter cimport DONE, FAULT, NO_MEMORY

cdef enum:
    # Each band goes through its patches anew, so many patches in a short trial make a single band.
    MOST_IN_BANDS = 32
    VISITS_PER_ROW = 8


cdef int64_t list_patches(const Processor *cpu, const Write *writes, int64_t count, int64_t width,
                          Patch *patches) noexcept nogil:
    # Return their number, or -1 for a write that does not fit.
    cdef Patch *patch = patches
    cdef int64_t i
    for i in range(count):
        if not place_write(cpu, writes + i, width, patch):
            return -1
        patch += patch.start < patch.stop
    return patch - patches


cdef void fill_band(Band *band, int64_t first, const Patch *patches, int64_t count) noexcept nogil:
    # A patch that does not vary is steady, unless it must wait for an earlier one on the same channels.
    cdef const Patch *waiting[MOST_IN_BANDS]
    cdef const Patch *patch
    cdef int64_t i, waits = 0, left = INT64_MAX, right = 0
    band.stop, band.steady = INT64_MAX, 0
    for i in range(count):
        patch = patches + i
        if patch.start > first:
            band.stop = min(band.stop, patch.start)
        elif patch.stop > first:
            band.stop = min(band.stop, patch.stop)
            if patch.varies or (patch.left < right and left < patch.right):
                waiting[waits] = patch
                waits, left, right = waits + 1, min(left, patch.left), max(right, patch.right)
            else:
                band.patches[band.steady] = patch
                band.steady += 1
    for i in range(waits):
        band.patches[band.steady + i] = waiting[i]
    band.count = band.steady + waits


cdef Status lay_out(WriteLayout *layout, const Processor *cpu, const Write *writes, int64_t count,
                    int64_t length, int64_t width) noexcept nogil:
    cdef bint in_bands = count <= MOST_IN_BANDS and count * count <= VISITS_PER_ROW * length
    cdef int64_t i, first = 0, most = 2 * count + 1 if in_bands else 1
    if not reserve(&layout.memory, count * sizeof(Patch) + most * (sizeof(Band) + count * sizeof(Patch *))):
        return NO_MEMORY
    cdef Patch *patches = <Patch *>layout.memory.data
    cdef Band *band = <Band *>(patches + count)
    cdef const Patch **listed = <const Patch **>(band + most)
    layout.bands = band
    count = list_patches(cpu, writes, count, width, patches)
    if count < 0:
        return FAULT
    if not in_bands:
        band[0] = Band(INT64_MAX, listed, 0, count)
        for i in range(count):
            listed[i] = patches + i
        return DONE
    while first < INT64_MAX:
        band.patches = listed
        fill_band(band, first, patches, count)
        first, listed = band.stop, listed + band.count
        band += 1
    return DONE
