# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Saves evaluating a trial again when it continues into the next batch.

Evaluation depends only on the plan, the place in the random numbers and the state that it loads. All of
those are compared before a result is used, so only the loss of a path needs to be told to this cache.
"""

from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcmp, memcpy

from neurogym_fast._runtime.growing cimport grown
from neurogym_fast._runtime.program cimport LOAD, NOISE, Write

cdef enum:
    MOST_VALUES = 1 << 21  # for all columns together
    GAP = 4                # spans that lie closer are merged
    # In the time of one scalar instruction:
    ARRAY_COST = 5
    CARRY_COST = 30


cdef struct Head:
    uint32_t key[4]
    uint64_t trial
    int64_t leaf           # one more than its number, or 0 for an empty row

cdef int64_t HEAD = sizeof(Head) // sizeof(double)


cdef list merged(list extents):
    cdef list spans = []
    cdef int64_t first, count, start = 0, stop = -GAP - 1
    for first, count in sorted(extents):
        if first > stop + GAP:
            start = first
            spans.append(None)
        stop = max(stop, first + count)
        spans[len(spans) - 1] = start, stop - start
    return spans


cdef class UnfinishedTrials:
    """For each column, what `code` has computed for the trial that it is in the middle of."""

    def __cinit__(self, Code code not None):
        self.code = code

    def __dealloc__(self):
        free(self.recipes)
        free(self.spans)
        free(self.rows)

    def add_leaf(self, list path not None):
        """Note the code's next leaf, given all instructions on the way to it."""
        cdef int64_t n, work = 0, size = 0
        cdef list loads = []
        if self.leaf_count >= self.code.leaf_count:
            raise IndexError("The code has no further leaf.")
        for instruction in path:
            n = instruction[7]
            work += 1 if n <= 1 else ARRAY_COST + n
            if instruction[0] == LOAD:
                if not 0 <= instruction[8] <= self.code.slot_count - max(n, 1):
                    raise IndexError(f"There is no slot {instruction[8]}.")
                loads.append((instruction[8], max(n, 1)))
        loads = merged(loads)
        cdef list both = loads + merged(self.operands_of(self.code.leaves + self.leaf_count))
        self.spans = <Span *>grown(self.spans, self.span_count, len(both), sizeof(Span))
        self.recipes = <Recipe *>grown(self.recipes, self.leaf_count, 1, sizeof(Recipe))
        for n in range(len(both)):
            self.spans[self.span_count + n] = Span(both[n][0], both[n][1])
            size += both[n][1]
        size = size if work > CARRY_COST + size // 4 and size < MOST_VALUES else 0
        self.recipes[self.leaf_count] = Recipe(self.span_count, len(loads), len(both) - len(loads), size)
        self.leaf_count, self.span_count, self.columns = self.leaf_count + 1, self.span_count + len(both), 0

    def forget(self):
        """Have all trials evaluated again, because the code has lost some paths."""
        self.columns = 0

    cdef list operands_of(self, const Leaf *leaf):
        """Return (first, count) of the registers that rendering the leaf and keeping its state read."""
        cdef const Write *write
        cdef list found = [(leaf.length, 1)]
        cdef int64_t i, side
        for i in range(leaf.store_count):
            found.append((self.code.stores[leaf.first_store + i].value, 1))
        for side in range(2):
            for i in range(leaf.arrays[side].count):
                write = self.code.writes + leaf.arrays[side].first + i
                found += [(write.start, 1), (write.stop, 1), (write.mean, 1), (write.scale, 1)]
                found.append((write.channel, write.width if write.scattered else 1))
                found.append((write.value, 1 if write.kind == NOISE else write.rows * write.width))
        return [extent for extent in found if extent[0] > 0]  # register 0 is unused

    cdef int prepare(self, int64_t columns) except -1:
        """Make room for this many columns."""
        cdef int64_t i, most = 0
        if self.leaf_count != self.code.leaf_count:
            raise ValueError("The cache does not know all leaves of its code.")
        if columns == self.columns:
            return 0
        for i in range(self.leaf_count):
            if (HEAD + self.recipes[i].size) * columns <= MOST_VALUES:
                most = max(most, self.recipes[i].size)
        free(self.rows)
        self.rows = <double *>malloc(columns * (HEAD + most) * sizeof(double)) if most else NULL
        self.columns, self.width = columns, 0 if self.rows == NULL else HEAD + most
        for i in range(columns if self.width else 0):
            (<Head *>(self.rows + i * self.width)).leaf = 0
        return 0

    cdef void keep(self, const Processor *cpu, const double *state, int64_t column) noexcept nogil:
        """Remember the trial that has just been evaluated."""
        cdef const Recipe *recipe = self.recipes + cpu.leaf
        if not 0 < recipe.size <= self.width - HEAD:
            return
        cdef const Span *span = self.spans + recipe.first
        cdef Head *head = <Head *>(self.rows + column * self.width)
        cdef double *values = <double *>(head + 1)
        cdef const double *source
        cdef int i
        memcpy(head.key, cpu.position.key, sizeof(head.key))
        head.trial, head.leaf = cpu.position.trial, cpu.leaf + 1
        for i in range(recipe.in_state + recipe.in_registers):
            source = state if i < recipe.in_state else cpu.registers
            memcpy(values, source + span[i].first, span[i].count * sizeof(double))
            values += span[i].count

    cdef bint recall(self, Processor *cpu, const double *state, int64_t column) noexcept nogil:
        """Do what `evaluate` would, as far as rendering and storing need it. Return false if it must run."""
        cdef const Head *head = <Head *>(self.rows + column * self.width)
        if self.width == 0 or head.leaf == 0 or head.trial != cpu.position.trial:
            return False
        if memcmp(head.key, cpu.position.key, sizeof(head.key)):
            return False
        cdef const Recipe *recipe = self.recipes + head.leaf - 1
        cdef const Span *span = self.spans + recipe.first
        cdef const double *values = <double *>(head + 1)
        cdef int i
        for i in range(recipe.in_state + recipe.in_registers):
            if i >= recipe.in_state:
                memcpy(cpu.registers + span[i].first, values, span[i].count * sizeof(double))
            elif memcmp(state + span[i].first, values, span[i].count * sizeof(double)):
                return False
            values += span[i].count
        cpu.leaf = head.leaf - 1
        return True
