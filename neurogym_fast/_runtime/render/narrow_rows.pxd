# The second way to render, for rows of a few channels in a time-major batch.
#
# Such rows are too short for vectors, and lie far apart. So some columns at a time are rendered on a tile in
# cache, which has a plane for each column and channel, with its steps side by side. The tile is then turned.

from libc.stdint cimport int64_t, uint32_t

from neurogym_fast._kernels.kernels cimport ngf_kernels
from neurogym_fast._runtime.interpreter cimport Processor, Status
from neurogym_fast._runtime.program cimport Array, Write
from neurogym_fast._runtime.render.wide_rows cimport Renderer, Target
from neurogym_fast._runtime.render.write_layout cimport Scratch

cdef enum:
    TILE_COLUMNS = 16
    FEWEST_COLUMNS = 8  # the kernel turns eight planes at a time


cdef struct Tile:
    Scratch memory
    uint32_t *planes   # NULL if the target is rendered row by row. A cell is a float32 or an int32.
    uint32_t *column   # the planes being rendered, or NULL
    int64_t pitch      # the cells of a plane


# `mixing` is the most that the code's writes on this target do.
cdef void prepare_tile(Tile *tile, const Target *target, int64_t steps, int mixing) noexcept nogil
cdef void begin_column(Tile *tile, const Target *target, int64_t number) noexcept nogil
# Render rows [first, first + rows) of a trial from `step` on. Any failure means: render it row by row.
cdef Status render_narrow(Tile *tile, Renderer *renderer, const Processor *cpu, const Write *writes,
                          const Array *array, int64_t first, int64_t rows, int64_t step,
                          const Target *target) noexcept nogil
cdef void turn_tile(Tile *tile, const ngf_kernels *kernels, const Target *target, int64_t first_column,
                    int64_t columns, int64_t steps) noexcept nogil
