# Where a layer's strokes fall in one trial: checked, and sorted into bands of rows that are painted alike.
#
# That depends only on the strokes' rows and first channels, which most tasks repeat from trial to trial.
# So sketches are kept. They hold no values: they point to the registers, which each trial fills anew.

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from neurogym_fast._runtime.interpreter cimport Processor, Status, at
from neurogym_fast._runtime.program cimport MOST_KEYS, NOISE, Layer, Stroke

cdef enum:
    SKETCH_BITS = 9
    SKETCHES = 1 << SKETCH_BITS


cdef struct Scratch:
    void *data
    int64_t size               # in bytes


cdef struct Patch:
    # A stroke with at least one row. If its values vary, it has some for each row.
    int64_t start, stop        # its rows
    int64_t left, right        # the channels between which it lies, within the array
    int64_t width
    const double *channels     # NULL if they are all from left to right; otherwise still unchecked
    const double *values
    const double *mean         # these two only for noise
    const double *scale
    int brush
    bint varies                # from row to row


cdef struct Band:
    # Rows that the same patches cover. It begins where the band before it stops, and the last never stops.
    int64_t stop
    const Patch **patches      # first the steady ones, which give all rows the same, then the others
    int steady, count


cdef struct Sketch:
    uint64_t era               # that of the Book when it was made, or 0 if it cannot be used again
    const Layer *layer
    uint64_t key[<int>MOST_KEYS]  # the bits of the layer's `keys`
    const Band *bands
    Scratch memory


cdef struct Book:
    uint64_t era               # its owner raises it when the code, the registers or the width of rows change
    Sketch sketches[<int>SKETCHES]


cdef Status draw_sketch(Sketch *sketch, const Processor *cpu, const Stroke *strokes, int64_t count,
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


cdef inline bint place_stroke(const Processor *cpu, const Stroke *stroke, int64_t width,
                              Patch *patch) noexcept nogil:
    # Return whether the stroke fits rows of this width. One without rows always does.
    patch.start = position_at(cpu, stroke.top, stroke.start)
    patch.stop = position_at(cpu, stroke.bottom, stroke.stop)
    if not 0 <= patch.start <= patch.stop:
        return False
    patch.values, patch.brush, patch.width = at(cpu, stroke.value), stroke.brush, stroke.width
    patch.varies = stroke.brush == NOISE or stroke.rows > 1
    if stroke.brush == NOISE:
        patch.mean, patch.scale = at(cpu, stroke.mean), at(cpu, stroke.scale)
    if stroke.scattered:
        patch.channels, patch.left, patch.right = at(cpu, stroke.channel), 0, width
    else:
        patch.channels, patch.left = NULL, position_at(cpu, stroke.left, stroke.channel)
        patch.right = patch.left + stroke.width
        if patch.left < 0 or patch.right > width:
            return patch.start == patch.stop
    return stroke.rows == 1 or patch.stop - patch.start <= stroke.rows


cdef inline Sketch *page_for(Book *book, const Processor *cpu, const Layer *layer) noexcept nogil:
    # Return the place for this trial's sketch. Its era is 0 unless it holds that sketch already.
    cdef uint64_t mixed = layer.first + 1, bits, differs = 0
    cdef uint64_t key[<int>MOST_KEYS]
    cdef int i
    for i in range(layer.key_count):
        memcpy(&bits, cpu.registers + layer.keys[i], sizeof(bits))
        key[i], mixed = bits, 31 * mixed + (bits >> 40)
    cdef Sketch *sketch = &book.sketches[mixed * 0x9E3779B97F4A7C15ULL >> (64 - SKETCH_BITS)]
    for i in range(layer.key_count):
        differs |= sketch.key[i] ^ key[i]
        sketch.key[i] = key[i]
    if differs or sketch.layer != layer or sketch.era != book.era or layer.key_count < 0:
        sketch.era, sketch.layer = 0, layer
    return sketch
