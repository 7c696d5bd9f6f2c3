# cython: auto_pickle=False
"""The compiled form of a whole env. See env_program.pxd."""

from libc.stdint cimport int64_t
from libc.stdlib cimport free

from neurogym_fast._runtime.growing cimport grown
from neurogym_fast._runtime.program cimport NOISE, Write


cdef class EnvCode(Code):
    """A Code with several entries. A move is given as (place, operand, count, tag)."""

    def __dealloc__(self):
        free(self.moves)
        free(self.groups)
        free(self.renderings)
        free(self.exits)
        free(self.entries)

    cdef Group add_moves(self, list moves, bint to_state) except *:
        cdef Move move
        cdef Py_ssize_t first = self.move_count
        for move.place, move.value, move.count, move.tag in moves:
            if move.place < 0 or (move.tag >= 0 and move.count != 1):
                raise ValueError(f"Malformed move to {move.place}.")
            self.touch(move.value, move.count)
            if to_state:
                self.slot_count = max(self.slot_count, <int64_t>move.place + move.count + (move.tag >= 0))
            self.moves = <Move *>grown(self.moves, self.move_count, 1, sizeof(Move))
            self.moves[self.move_count] = move
            self.move_count += 1
        return Group(first, self.move_count - first)

    def add_stores(self, list moves not None):
        """Return the number by which a STORE names these moves."""
        cdef Group group = self.add_moves(moves, True)
        self.groups = <Group *>grown(self.groups, self.group_count, 1, sizeof(Group))
        self.groups[self.group_count] = group
        self.group_count += 1
        return self.group_count - 1

    def add_rendering(self, int32_t buffer, int32_t width, int32_t length, list writes not None, bint single):
        """Return the number by which a RENDER names this array."""
        if buffer < 0 or width < 0:
            raise ValueError(f"There is no buffer {buffer} of width {width}.")
        self.touch(length, 1)
        cdef Array array = self.add_array(0, writes, single)
        cdef const Write *write
        operands = {(length, 1)}
        for i in range(array.count):
            write = self.writes + array.first + <Py_ssize_t>i
            operands |= {(write.start, 1), (write.stop, 1),
                         (write.channel, write.width if write.scattered else 1)}
            if write.kind == NOISE:
                operands |= {(write.value, 1), (write.mean, 1), (write.scale, 1)}
            else:
                operands.add((write.value, write.rows * write.width))
        cdef Group inputs = self.add_moves([(0, *each, -1) for each in operands if each[0] >= 0], False)
        cdef Rendering rendering = Rendering(array, buffer, width, length, inputs)
        self.renderings = <Rendering *>grown(self.renderings, self.rendering_count, 1, sizeof(Rendering))
        self.renderings[self.rendering_count] = rendering
        self.rendering_count += 1
        return self.rendering_count - 1

    def add_exit(self, list stores not None, list results not None, int32_t unchecked):
        """Append a leaf that ends an entry, and return its number."""
        if self.exit_count != self.leaf_count:
            raise ValueError("This code has leaves that are no exits.")
        cdef Exit end = Exit(self.add_moves(stores, True), self.add_moves(results, False))
        self.exits = <Exit *>grown(self.exits, self.exit_count, 1, sizeof(Exit))
        self.exits[self.exit_count] = end
        self.add_leaf(0, ((), False), ((), False), [], (0, 0), unchecked)
        self.exit_count += 1
        return self.exit_count - 1

    def set_entry(self, Py_ssize_t entry, int32_t first):
        """Say at which instruction an entry begins."""
        if not (0 <= entry < 1 << 16 and 0 <= first < self.instruction_count):
            raise IndexError(f"Entry {entry} cannot begin at {first}.")
        while self.entry_count <= entry:
            self.entries = <int32_t *>grown(self.entries, self.entry_count, 1, sizeof(int32_t))
            self.entries[self.entry_count] = -1
            self.entry_count += 1
        self.entries[entry] = first
        self.revision += 1
