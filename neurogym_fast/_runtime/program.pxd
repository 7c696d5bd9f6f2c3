# A task's plan: straight runs of instructions, joined into a tree by branches, with a leaf for each
# path through `new_trial`.
#
# Every value is a double, and an array is a run of doubles. An operand is an address: registers count
# up from 0, and constant number i is ~i. `Code` checks each operand's extent when it is added, so the
# machine checks only what it computes: indices, lengths and counts.

from libc.stdint cimport int32_t, int64_t

cpdef enum Op:
    # Arithmetic: out = a op b. With n > 1 or `steps`, it maps over arrays.
    ADD, SUBTRACT, MULTIPLY, DIVIDE, FLOOR_DIVIDE, MODULO, POWER, MINIMUM, MAXIMUM
    LESS, LESS_EQUAL, EQUAL, NOT_EQUAL, AND, OR, XOR
    NEGATIVE, ABSOLUTE, FLOOR, CEIL, TRUNCATE, ROUND, SINGLE
    SQRT, EXP, LOG, COS, SIN, TAN, TANH, ATAN2
    WRAP          # Python's index a into b items; out of range is a fault
    CLAMP         # Python's slice bound a into b items
    MAP           # arithmetic `extra` on n values; bits 0 and 1 of `steps` say whether a and b are arrays
    UFUNC         # the same through NumPy's loop number `extra`
    REDUCE        # NumPy's loop number `extra` over n values at a, starting from b
    PRODUCT       # out[:n] = a @ b, through NumPy's loop number `extra`. c is inner << 16 | columns
    RUNNING_SUM   # out[i] = a[0] + ... + a[i], added in that order
    SELECT        # out[i] = b[i] if a[i] else c[i]
    COPY          # out[:n] = a[:n]
    ROW           # out[:n] = row b of the `extra` rows at a
    GATHER        # out[i] = a[b[i]], where a has `extra` values
    SCATTER       # out[b[i]] = a[i], where out has `extra` values
    REQUIRE       # a fault unless all n values at a are true
    SKIP          # leave out the next `extra` instructions if a is true, or with `steps` 0 if it is false
    UNIT, UP_TO, PERMUTATION, WEIGHTED, EXPONENTIAL, TRUNCATED  # n draws
    DISTRIBUTION  # n draws of Distribution `extra`, with `steps` as for MAP. Its bit 3 means np.random's own
    SAMPLER       # likewise, through the sampler of NumPy's Generator that is loop number `extra`
    MULTINOMIAL   # rows of `extra` counts that add up to a, by the chances at b
    DISTINCT      # n - extra different places, drawn by the `extra` weights at a. The rest is working memory
    OTHER         # out = a drawn place among the `extra` values at a, drawn again while its value is b
    CALL_OUT      # out[:n] = the Python object that is loop `extra`, of c values at a. With `steps` it draws
    RESERVE       # out = the place in the noise, which then advances by a
    NORMALS       # out[:n] = the noise from place a
    LOAD          # out[:n] = the column's state from number `extra` on
    TRIAL_NUMBER
    # Only the programs of whole envs have the next six. See env_machine.pyx.
    READ          # out[:n] = buffer `extra`, from row a on, where a row has b values
    WRITE         # likewise, the buffer takes the n values at c
    STORE         # makes the moves of group `extra`, into the state
    RENDER        # makes a new buffer, as rendering number `extra` describes
    CALL          # runs entry number `extra`
    CASE          # out = the state number `place`, and a BRANCH on the number after that one
    BRANCH        # go where the n sorted cases at b send the value a; targets are `extra` further on
    LEAF          # the trial is complete, as leaf number `extra` describes
    LOOP          # this trial must run in Python

cpdef enum Check:
    # What a result must be. Otherwise Python would have raised, or kept more digits than a double has.
    ANY, FINITE, WHOLE

cpdef enum WriteKind:
    SET, INCREASE, NOISE, SCALE

cdef enum Mixing:
    # Whether writes combine values with those before them, and in which precision.
    ONLY_SETS, IN_SINGLE, IN_DOUBLE

cdef enum:
    MOST_KEYS = 8
    OFTEN = 16

cpdef enum Limit:
    LARGEST_SINGLE_PRODUCT = 1024  # the values in each of its three float32 arrays


cdef struct Instruction:
    unsigned char op, check, steps
    int32_t out, a, b, c, n, extra  # CASE has its `place` in c


cdef struct Extents:
    # How many values an instruction writes, and reads from each operand.
    int64_t out, a, b, c


cdef inline Extents extents_of(const Instruction *now) noexcept nogil:
    cdef int op = now.op
    cdef int64_t n = now.n, columns = max(now.c & 0xFFFF, 1)
    if op == MAP or op == UFUNC or op == DISTRIBUTION or op == SAMPLER:
        return Extents(n, n if now.steps & 1 else 1, n if now.steps & 2 else 1, n if now.steps & 4 else 1)
    elif op == CALL_OUT:
        return Extents(n, now.c, 1, 0)
    elif op == MULTINOMIAL:
        return Extents(n, 1, now.extra, 1)
    elif op == REDUCE or op == REQUIRE:
        return Extents(1, n, 1, 1)
    elif op == COPY or op == RUNNING_SUM:
        return Extents(n, n, 1, 1)
    elif op == SELECT:
        return Extents(n, n, n, n)
    elif op == PRODUCT:
        return Extents(n, n // columns * (now.c >> 16), columns * (now.c >> 16), 0)
    elif op == ROW:
        return Extents(n, n * now.extra, 1, 1)
    elif op == GATHER or op == WEIGHTED or op == OTHER or op == DISTINCT:
        return Extents(n, now.extra, n if op == GATHER else 1, 1)
    elif op == SCATTER:
        return Extents(now.extra, n, n, 1)
    elif op == WRITE:
        return Extents(1, 1, 1, n)
    return Extents(n, 1, 1, 0 if op == CASE else 1)


cdef struct Write:
    # One write to a block of rows and channels.
    unsigned char kind
    unsigned char scattered   # whether `channel` is a list of channels, or the first of a run
    int32_t start, stop       # operands: rows
    int32_t channel           # operand
    int32_t width
    int32_t value             # operand: `rows` rows of `width` values, or the place in the noise
    int32_t rows              # 1 when all rows get the same values
    int32_t mean, scale       # operands, for noise
    int32_t top, bottom, left  # `start`, `stop` and `channel` as numbers where they are constant, or else -1


cdef struct Array:
    # How a leaf renders `ob` or `gt`.
    int32_t first, count      # its writes
    bint single               # whether the task's array is float32; otherwise it is rendered in doubles
    int32_t keys[<int>MOST_KEYS]  # the registers that decide the writes' rows and first channels
    int32_t key_count         # -1 if there are more


cdef struct Leaf:
    int32_t length            # operand: steps
    Array arrays[2]
    int32_t first_store, store_count
    int32_t outputs, output_count  # operand: further values that describe the trial
    int32_t unchecked         # its next trials that must be compared with the Python loop
    int32_t taken             # its trials so far, up to OFTEN
    int64_t due               # after those, the age of the code at which one more should be


cdef struct Store:
    int32_t slot, value       # state[slot] = operand


ctypedef void (*ufunc_loop)(char **, const Py_ssize_t *, const Py_ssize_t *, void *) noexcept nogil

cdef struct Loop:
    # Code from elsewhere: one of NumPy's loops. For a SAMPLER or a CALL_OUT, `data` is what it calls.
    int op         # which it is for. REDUCE takes those for UFUNC
    ufunc_loop function
    void *data
    int inputs
    bint single
    bint is_whole  # whether a sampler returns integers
    bint is_exact  # whether a result cannot depend on where it lies in an array


cdef class Code:
    cdef Instruction *instructions
    cdef double *constants
    cdef Write *writes
    cdef Store *stores
    cdef Leaf *leaves
    cdef Loop *loops
    cdef readonly Py_ssize_t instruction_count, constant_count, leaf_count
    cdef Py_ssize_t write_count, store_count, loop_count
    cdef readonly int64_t register_count, slot_count  # what a machine and a column need to run this code
    cdef public int64_t birth  # the code's age is a column's trial number less this
    cdef public int64_t rest   # no leaf is due before this age
    cdef int64_t revision  # rises before constants, registers or leaves grow, and so may move
    cdef int mixing[2]     # the most that any leaf does to `ob`, and to `gt`
    cdef list callees      # what each loop stands for
    cdef readonly bint calls_python

    cdef int touch(self, int64_t address, int64_t extent) except -1
    cdef int add_loop(self, Loop loop, callee) except -1
    cdef int32_t known(self, int32_t address) noexcept
    cdef Array add_array(self, int side, writes, bint single) except *
