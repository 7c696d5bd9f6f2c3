# Where an array's writes fall in one trial: checked, and sorted into bands of rows that are rendered alike.
#
# That depends only on the writes' rows and first channels, which most tasks repeat from trial to trial.
# So layouts are kept. They hold no values: they point to the registers, which each trial fills anew.

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from neurogym_fast._runtime.interpreter cimport Processor, Status, at
from neurogym_fast._runtime.program cimport MOST_KEYS, NOISE, Array, Write

cdef enum:
    LAYOUT_BITS = 9
    LAYOUTS = 1 << LAYOUT_BITS


cdef struct Scratch:
    void *data
    int64_t size               # in bytes


cdef struct Patch:
    # A write with at least one row. If its values vary, it has some for each row.
    int64_t start, stop        # its rows
    int64_t left, right        # the channels between which it lies, within the array
    int64_t width
    const double *channels     # NULL if they are all from left to right; otherwise still unchecked
    const double *values
    const double *mean         # these two only for noise
    const double *scale
    int kind
    bint varies                # from row to row


cdef struct Band:
    # Rows that the same patches cover. It begins where the band before it stops, and the last never stops.
    int64_t stop
    const Patch **patches      # first the steady ones, which give all rows the same, then the others
    int steady, count


cdef struct WriteLayout:
    uint64_t era               # that of the LayoutCache when it was made, or 0 if it cannot be used again
    const Array *array
    uint64_t key[<int>MOST_KEYS]  # the bits of the array's `keys`
    const Band *bands
    Scratch memory


cdef struct LayoutCache:
    uint64_t era               # its owner raises it when the code, the registers or the width of rows change
    WriteLayout layouts[<int>LAYOUTS]


cdef Status lay_out(WriteLayout *layout, const Processor *cpu, const Write *writes, int64_t count,
                    int64_t length, int64_t width) noexcept nogil


cdef inline bint reserve(Scratch *scratch, int64_t size) noexcept nogil:
    if size > scratch.size or scratch.data == NULL:
        free(scratch.data)
        scratch.data = calloc(size + size // 2 + 1, 1)
        scratch.size = 0 if scratch.data == NULL else size + size // 2
    return scratch.data != NULL


cdef inline int64_t position_at(const Processor *cpu, int32_t known, int32_t address) noexcept nogil:
    # Return a row or a channel, or -1 if it is out of range.
    if known >= 0:
        return known
    cdef double value = at(cpu, address)[0]
    return <int64_t>value if 0 <= value < 1e15 else -1


cdef inline bint place_write(const Processor *cpu, const Write *write, int64_t width,
                             Patch *patch) noexcept nogil:
    # Return whether the write fits rows of this width. One without rows always does.
    patch.start = position_at(cpu, write.top, write.start)
    patch.stop = position_at(cpu, write.bottom, write.stop)
    if not 0 <= patch.start <= patch.stop:
        return False
    patch.values, patch.kind, patch.width = at(cpu, write.value), write.kind, write.width
    patch.varies = write.kind == NOISE or write.rows > 1
    if write.kind == NOISE:
        patch.mean, patch.scale = at(cpu, write.mean), at(cpu, write.scale)
    if write.scattered:
        patch.channels, patch.left, patch.right = at(cpu, write.channel), 0, width
    else:
        patch.channels, patch.left = NULL, position_at(cpu, write.left, write.channel)
        patch.right = patch.left + write.width
        if patch.left < 0 or patch.right > width:
            return patch.start == patch.stop
    return write.rows == 1 or patch.stop - patch.start <= write.rows


cdef inline WriteLayout *cached_layout(LayoutCache *cache, const Processor *cpu,
                                       const Array *array) noexcept nogil:
    # Return the place for this trial's layout. Its era is 0 unless it holds that layout already.
    cdef uint64_t mixed = array.first + 1, bits, differs = 0
    cdef uint64_t key[<int>MOST_KEYS]
    cdef int i
    for i in range(array.key_count):
        memcpy(&bits, cpu.registers + array.keys[i], sizeof(bits))
        key[i], mixed = bits, 31 * mixed + (bits >> 40)
    cdef WriteLayout *layout = &cache.layouts[mixed * 0x9E3779B97F4A7C15ULL >> (64 - LAYOUT_BITS)]
    for i in range(array.key_count):
        differs |= layout.key[i] ^ key[i]
        layout.key[i] = key[i]
    if differs or layout.array != array or layout.era != cache.era or array.key_count < 0:
        layout.era, layout.array = 0, array
    return layout
