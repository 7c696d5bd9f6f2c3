# cython: auto_pickle=False
"""The compiled form of a plan. See program.pxd."""

cimport numpy as cnp
from libc.stdlib cimport free
from libc.string cimport memcpy

from neurogym_fast._runtime.growing cimport grown

import numpy as np

cnp.import_array()

EXACT_UFUNCS = (np.add, np.subtract, np.multiply, np.divide, np.square, np.sqrt, np.minimum, np.maximum)

cdef extern from "numpy/ufuncobject.h":
    ctypedef struct PyUFuncObject:
        void **functions
        void **data


cdef class Code:
    """Instructions, constants and leaves. It only grows, and never while a machine runs it."""

    def __cinit__(self):
        self.callees = []

    def __dealloc__(self):
        free(self.instructions)
        free(self.constants)
        free(self.writes)
        free(self.stores)
        free(self.leaves)
        free(self.loops)

    cdef int touch(self, int64_t address, int64_t extent) except -1:
        if extent < 0 or (address < 0 and ~address + extent > self.constant_count):
            raise ValueError(f"Operand {address} of {extent} values lies outside the constants.")
        self.revision += 1
        if address >= 0:
            self.register_count = max(self.register_count, address + extent)
        return 0

    def add_constants(self, const double[::1] values):
        """Append constants, and return the address of the first."""
        cdef Py_ssize_t first = self.constant_count, count = values.shape[0]
        self.revision += 1
        self.constants = <double *>grown(self.constants, first, count, sizeof(double))
        if count:
            memcpy(self.constants + first, &values[0], count * sizeof(double))
        self.constant_count += count
        return ~first

    def loop_number(self, ufunc, bint single):
        """Return the number of NumPy's own float32 or float64 loop for `ufunc`, or None if it has none."""
        if (ufunc, single) in self.callees:
            return self.callees.index((ufunc, single))
        if not isinstance(ufunc, np.ufunc) or (ufunc.signature and ufunc is not np.matmul) or ufunc.nin > 2:
            return None
        letter = "f" if single else "d"
        signature = f"{letter * ufunc.nin}->{letter}"
        if signature not in ufunc.types or getattr(np, ufunc.__name__, None) is not ufunc:
            return None
        cdef PyUFuncObject *compiled = <PyUFuncObject *><void *>ufunc
        cdef int index = ufunc.types.index(signature)
        if compiled.functions == NULL or compiled.functions[index] == NULL:
            return None
        cdef Loop loop = Loop(PRODUCT if ufunc is np.matmul else UFUNC, <ufunc_loop>compiled.functions[index],
                              NULL, ufunc.nin, single, False, ufunc in EXACT_UFUNCS)
        if compiled.data != NULL:
            loop.data = compiled.data[index]
        return self.add_loop(loop, (ufunc, single))

    def sampler_number(self, size_t address, int inputs, bint is_whole):
        """Return the number of a C function that takes a bit generator and so many doubles."""
        if address in self.callees:
            return self.callees.index(address)
        return self.add_loop(Loop(SAMPLER, NULL, <void *>address, inputs, False, is_whole, False), address)

    def add_callee(self, callee):
        """Return the number of an object that `call_outs.pyx` can call."""
        self.calls_python = True
        return self.add_loop(Loop(CALL_OUT, NULL, <void *>callee, 0, False, False, False), callee)

    cdef int add_loop(self, Loop loop, callee) except -1:
        self.loops = <Loop *>grown(self.loops, self.loop_count, 1, sizeof(Loop))
        self.loops[self.loop_count] = loop
        self.loop_count += 1
        self.callees.append(callee)
        return self.loop_count - 1

    def add_instructions(self, list instructions not None):
        """Append (op, check, steps, out, a, b, c, n, extra) tuples. The last must end the run."""
        cdef Instruction item
        cdef Py_ssize_t i, first = self.instruction_count, count = len(instructions)
        cdef Extents sizes
        if count == 0 or instructions[count - 1][0] not in (CASE, BRANCH, LEAF, LOOP):
            raise ValueError("A run of instructions must end in a branch or a leaf.")
        self.instructions = <Instruction *>grown(self.instructions, first, count, sizeof(Instruction))
        for i in range(count):
            item.op, item.check, item.steps, item.out, item.a, item.b, item.c, item.n, item.extra = (
                instructions[i]
            )
            sizes = extents_of(&item)
            if item.op == LOAD:
                self.slot_count = max(self.slot_count, <int64_t>item.extra + max(item.n, 1))
            elif item.op == CASE:
                self.slot_count = max(self.slot_count, <int64_t>item.c + 2)
            if (
                item.op > LOOP
                or min(item.out, item.n, item.extra) < 0
                or item.op in (UFUNC, REDUCE, PRODUCT, SAMPLER, CALL_OUT) and (
                    item.extra >= self.loop_count
                    or self.loops[item.extra].op != (UFUNC if item.op == REDUCE else item.op)
                )
                or item.op == SKIP and i + 1 + item.extra >= count
                or item.op == MULTINOMIAL and (item.extra == 0 or item.n % item.extra)
                or item.op == DISTINCT and item.n < item.extra
                or item.op == PRODUCT and (
                    item.c < 1 << 16 or item.n == 0 or item.n % (item.c & 0xFFFF or item.n + 1LL)
                    or self.loops[item.extra].single
                    and max(sizes.a, sizes.b, item.n) > LARGEST_SINGLE_PRODUCT
                )
                or item.op == REDUCE and (self.loops[item.extra].single or self.loops[item.extra].inputs != 2)
                or item.op == LEAF and item.extra >= self.leaf_count
                or (item.op == BRANCH or item.op == CASE) and item.n != 0
                or item.op == CASE and item.c < 0
            ):
                raise ValueError(f"Malformed instruction {instructions[i]}.")
            self.touch(item.out, max(sizes.out, 1))
            self.touch(item.a, sizes.a)
            self.touch(item.b, sizes.b)
            if item.op not in (CASE, PRODUCT, CALL_OUT):
                self.touch(item.c, sizes.c)
            self.instructions[first + i] = item
        self.instruction_count += count
        return first

    def add_case(self, Py_ssize_t position, double value, Py_ssize_t target):
        """Make the branch at `position` send `value` to the later instruction `target`."""
        if not 0 <= position < target < self.instruction_count or self.instructions[position].op not in (
            BRANCH, CASE
        ):
            raise ValueError(f"There is no branch at {position} that could lead to {target}.")
        cdef Instruction *branch = self.instructions + position
        cdef int32_t i, old = ~branch.b, capacity = branch.extra
        if branch.n == capacity:
            branch.b = self.add_constants(np.zeros(4 * capacity + 4))
            branch.extra = 2 * capacity + 2
            for i in range(branch.n):
                self.constants[~branch.b + i] = self.constants[old + i]
                self.constants[~branch.b + branch.extra + i] = self.constants[old + capacity + i]
        cdef double *cases = self.constants + ~branch.b
        i = branch.n
        while i > 0 and cases[i - 1] > value:
            cases[i], cases[branch.extra + i] = cases[i - 1], cases[branch.extra + i - 1]
            i -= 1
        cases[i], cases[branch.extra + i] = value, target
        branch.n += 1

    def remove_case(self, Py_ssize_t position, double value):
        """Make the branch at `position` forget where it sends `value`."""
        if not 0 <= position < self.instruction_count or self.instructions[position].op != BRANCH:
            raise ValueError(f"There is no branch at {position}.")
        cdef Instruction *branch = self.instructions + position
        cdef double *cases = self.constants + ~branch.b if branch.n else NULL
        cdef int32_t i, kept = 0
        for i in range(branch.n):
            cases[kept], cases[branch.extra + kept] = cases[i], cases[branch.extra + i]
            kept += cases[i] != value
        branch.n = kept

    cdef int32_t known(self, int32_t address) noexcept:
        if address < 0 and 0 <= self.constants[~address] < 1e9:
            return <int32_t>self.constants[~address]
        return -1

    cdef Array add_array(self, int side, writes, bint single) except *:
        cdef Write item
        cdef Array array
        array.first, array.count, array.single = self.write_count, len(writes), single
        keys = set()
        for write in writes:
            item.kind, item.scattered, item.start, item.stop, item.channel, item.width = write[:6]
            item.value, item.rows, item.mean, item.scale = write[6:]
            if item.kind > SCALE or item.rows < 1:
                raise ValueError(f"Malformed write {write}.")
            if item.kind != SET:
                self.mixing[side] = max(self.mixing[side], <int>(IN_SINGLE if single else IN_DOUBLE))
            self.touch(item.start, 1)
            self.touch(item.stop, 1)
            self.touch(item.channel, item.width if item.scattered else 1)
            self.touch(item.mean, 1)
            self.touch(item.scale, 1)
            self.touch(item.value, 1 if item.kind == NOISE else <int64_t>item.rows * item.width)
            item.top, item.bottom = self.known(item.start), self.known(item.stop)
            item.left = -1 if item.scattered else self.known(item.channel)
            self.writes = <Write *>grown(self.writes, self.write_count, 1, sizeof(Write))
            self.writes[self.write_count] = item
            self.write_count += 1
            keys |= {item.start, item.stop, -1 if item.scattered else item.channel}
        keys = [key for key in keys if key >= 0]
        array.key_count = len(keys) if len(keys) <= MOST_KEYS else -1
        for i in range(array.key_count):
            array.keys[i] = keys[i]
        return array

    def add_leaf(self, int32_t length, ob, gt, list stores not None, outputs, int32_t unchecked):
        """Append a leaf and return its number.

        `ob` and `gt` are each (list of writes, is float32), and `outputs` is (operand, count).
        """
        cdef Leaf leaf
        cdef Store store
        self.touch(length, 1)
        leaf.length, leaf.unchecked, leaf.taken, leaf.due = length, unchecked, 0, 0
        leaf.outputs, leaf.output_count = outputs
        self.touch(leaf.outputs, leaf.output_count)
        leaf.arrays[0] = self.add_array(0, list(ob[0]), ob[1])
        leaf.arrays[1] = self.add_array(1, list(gt[0]), gt[1])
        leaf.first_store, leaf.store_count = self.store_count, len(stores)
        for store.slot, store.value in stores:
            if store.slot < 0:
                raise ValueError(f"There is no slot {store.slot}.")
            self.touch(store.value, 1)
            self.slot_count = max(self.slot_count, store.slot + 1)
            self.stores = <Store *>grown(self.stores, self.store_count, 1, sizeof(Store))
            self.stores[self.store_count] = store
            self.store_count += 1
        self.leaves = <Leaf *>grown(self.leaves, self.leaf_count, 1, sizeof(Leaf))
        self.leaves[self.leaf_count] = leaf
        self.leaf_count += 1
        return self.leaf_count - 1

    def set_checks(self, Py_ssize_t leaf, int32_t unchecked, int64_t due):
        """Say which trials of this leaf are to be compared with the Python loop."""
        if not 0 <= leaf < self.leaf_count:
            raise IndexError(f"There is no leaf {leaf}.")
        self.leaves[leaf].unchecked, self.leaves[leaf].due = unchecked, due

    def times_taken(self):
        """Return how many trials each leaf has had, where that is few."""
        return [self.leaves[i].taken for i in range(self.leaf_count)]
