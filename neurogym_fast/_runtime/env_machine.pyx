# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Runs an entry of a whole env's program, such as `step`, for many envs and without the GIL.

An env is a row of state and some buffers. A block of envs goes down the tree of paths together, each in a
lane of the registers, and parts at the branches. For each env, a run either takes effect as a whole, or stops
and leaves the env as it was, so that Python can add the missing path or check the step.
"""

cimport cython
cimport numpy as cnp
from libc.stdint cimport UINT64_MAX, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from neurogym_fast._random.keyed_stream cimport active_kernels, connect
from neurogym_fast._runtime cimport program as p
from neurogym_fast._runtime.env_memory cimport Buffer, EnvBuffers, Results, deliver, resize
from neurogym_fast._runtime.env_program cimport EnvCode, Exit, Group, Move, Rendering
from neurogym_fast._runtime.interpreter cimport (
    DONE,
    FAULT,
    NO_MEMORY,
    UNCHECKED,
    UNKNOWN_PATH,
    Processor,
    Status,
    at,
    bits_of,
    find_case,
    run_array_op,
)
from neurogym_fast._runtime.lane_draws cimport LaneDraws, draw, lend, start_lane, take_back
from neurogym_fast._runtime.lanes cimport (
    LANES,
    Block,
    Lane,
    Lanes,
    Operand,
    compute,
    fill_register,
    operand,
    split,
    stop,
    value_of,
)
from neurogym_fast._runtime.render.wide_rows cimport Renderer, Target, render
from neurogym_fast._runtime.render.write_layout cimport LAYOUTS, Scratch, reserve
from neurogym_fast._runtime.undo_log cimport Overwritten, Stack, UndoLog, push, release, set_aside, settle

cnp.import_array()

cpdef enum Place:
    # The first numbers of each row. The action follows the counters.
    EVENTS     # the steps and resets so far
    CALLS      # the methods that the user has called
    CHECKED    # one more than the last event that was compared with Python
    OBJECTS    # the last number that was given to an object with several owners
    COUNTERS   # for each `new_trial` that is an entry, the number of its next trial

cdef enum:
    DEEPEST = 8               # calls inside each other
    MOST_REGISTERS = 1 << 20  # over all lanes. A larger program gets fewer lanes

MIXED = UINT64_MAX


cpdef inline uint64_t event_stream(double event) noexcept nogil:
    """Return the number under which a step or a reset draws."""
    return 1ULL << 61 | <uint64_t><int64_t>event


cpdef inline uint64_t trial_stream(int64_t entry, double trial, bint after) noexcept nogil:
    """Return the number under which a trial draws, or its caller `after` it."""
    return <uint64_t>after << 62 | <uint64_t>entry << 48 | <uint64_t><int64_t>trial


cdef struct Stream:
    # Which numbers some lanes draw: those of the event, or else of an entry's latest trial.
    int entry  # or -1
    bint after, has_begun


cdef void *data_of(cnp.ndarray array, int type_number, int64_t rows, int64_t width) except? NULL:
    if array is None or not (
        cnp.PyArray_ISCARRAY_RO(array) and cnp.PyArray_EquivTypenums(cnp.PyArray_TYPE(array), type_number)
        and array.ndim and array.shape[0] == rows and cnp.PyArray_SIZE(array) == rows * width
    ):
        raise ValueError("An array of the vector env has the wrong size, dtype or layout.")
    return array.data


cdef inline bint holds(const Buffer *buffer, const Buffer *other) noexcept nogil:
    cdef uint64_t differences = 0
    cdef int64_t i
    if buffer.size != other.size:
        return False
    for i in range(other.size):
        differences |= bits_of(buffer.data[i]) ^ bits_of(other.data[i])
    return not differences


@cython.final
cdef class EnvMachine:
    """The working memory of one thread.

    It works on `envs`, which have `columns` with a column for each env, `streams` with a row for each, their
    `buffers`, and the number of `counters`. If their `common` is not None, it has for each place the bits
    that all envs hold there, or MIXED. Such places are not read, and not written while they keep their value.
    """

    cdef Block block
    cdef LaneDraws draws
    cdef Processor cpu  # for what works on one lane at a time
    cdef Renderer renderer
    cdef Scratch lane_registers, registers, all_mixed
    cdef UndoLog log
    cdef Stack leaves
    cdef Buffer fixed
    cdef EnvCode code
    cdef EnvBuffers buffers
    cdef Results results
    cdef cnp.ndarray columns, streams, summary
    cdef uint64_t *common
    cdef int64_t revision, counters, rows, age
    cdef int64_t first, place  # the env of lane 0, and where its results go
    cdef int depth
    cdef bint trusting

    def __cinit__(self):
        connect(&self.cpu.bits, &self.cpu.position)

    def __dealloc__(self):
        cdef int64_t i
        for i in range(LAYOUTS):
            free(self.renderer.cache.layouts[i].memory.data)
        release(&self.log)
        free(self.lane_registers.data)
        free(self.registers.data)
        free(self.all_mixed.data)
        free(self.renderer.buffer.data)
        free(self.renderer.noise.data)
        free(self.leaves.items)
        free(self.fixed.data)

    cdef int load(self, EnvCode code, envs, Results results, cnp.ndarray common, int64_t count) except -1:
        if code is not self.code or self.revision != code.revision:  # its arrays may have moved
            self.renderer.cache.era += 1
        self.code, self.revision, self.results = code, code.revision, results
        self.columns, self.streams, self.counters = envs.columns, envs.streams, envs.counters
        self.buffers, self.summary = <EnvBuffers?>envs.buffers, common
        if self.buffers is None or self.columns is None or self.columns.ndim != 2:
            raise ValueError("The envs have no state.")
        cdef int64_t width = self.columns.shape[0], each = code.entry_count * code.register_count + 1
        self.rows = self.buffers.rows
        data_of(self.columns, cnp.NPY_DOUBLE, width, self.rows)
        data_of(self.streams, cnp.NPY_UINT32, self.rows, 4)
        if self.counters < 0 or width < max(code.slot_count, <int>COUNTERS + self.counters):
            raise ValueError("The state has fewer slots than the program uses.")
        self.block.stride = max(1, min(count, <int>LANES, MOST_REGISTERS // each))
        if not (
            reserve(&self.lane_registers, each * self.block.stride * sizeof(double))
            and reserve(&self.registers, code.register_count * sizeof(double))
            and reserve(&self.all_mixed, width * sizeof(uint64_t))
        ):
            raise MemoryError("The program's registers do not fit in memory.")
        if common is None:
            self.common = <uint64_t *>memset(self.all_mixed.data, 0xFF, width * sizeof(uint64_t))
        else:
            self.common = <uint64_t *>data_of(common, cnp.NPY_UINT64, width, 1)
        self.cpu.registers, self.cpu.loops = <double *>self.registers.data, code.loops
        self.cpu.constants = self.block.constants = code.constants
        self.renderer.kernels = self.draws.kernels = active_kernels()
        self.block.loops = code.loops
        return 0

    # The state

    cdef inline double *column(self, int64_t place) noexcept nogil:
        return <double *>self.columns.data + place * self.rows + self.first

    cdef inline void fetch(self, Lanes lanes, int64_t place, double *out) noexcept nogil:
        cdef uint64_t bits = self.common[place]
        cdef double value
        if bits == UINT64_MAX:
            fill_register(&self.block, lanes, out, self.column(place), -1)
        else:
            memcpy(&value, &bits, sizeof(bits))
            fill_register(&self.block, lanes, out, &value, 0)

    cdef inline double *to_change(self, Lanes lanes, int64_t place, bint is_final) noexcept nogil:
        """Return a column, once the log has what these lanes hold there. Without memory they stop."""
        cdef double *column = self.column(place)
        cdef Overwritten *old
        cdef Py_ssize_t i, lane
        if self.common[place] != UINT64_MAX:  # another thread may miss this, but has not changed its own envs
            self.common[place] = UINT64_MAX
        if not is_final:
            old = <Overwritten *>push(&self.log.overwritten, lanes.count, sizeof(Overwritten))
            if old == NULL:
                self.stop_all(lanes, NO_MEMORY)
                return NULL
            for i in range(lanes.count):
                lane = lanes.numbers[i]
                old[i] = Overwritten(column + lane, column[lane], lane)
        return column

    cdef inline void assign(self, Lanes lanes, int64_t place, const double *values, Py_ssize_t mask,
                            bint is_final) noexcept nogil:
        if not mask and bits_of(values[0]) == self.common[place] != UINT64_MAX:
            return
        cdef double *column = self.to_change(lanes, place, is_final)
        cdef Py_ssize_t i
        if column == NULL:
            return
        if lanes.count == self.block.span:
            fill_register(&self.block, lanes, column, values, mask)
        else:
            for i in range(lanes.count):
                column[lanes.numbers[i]] = values[lanes.numbers[i] & mask]

    cdef inline void count_up(self, Lanes lanes, int64_t place, bint is_final) noexcept nogil:
        cdef double *column = self.to_change(lanes, place, is_final)
        cdef Py_ssize_t i
        for i in range(0 if column == NULL else lanes.count):
            column[lanes.numbers[i]] += 1

    cdef void store(self, Lanes lanes, Group group, bint is_final) noexcept nogil:
        cdef const Move *move
        cdef Operand values
        cdef double tag
        cdef Py_ssize_t i, j
        for j in range(group.first, group.first + group.count):
            move = self.code.moves + j
            values, tag = operand(&self.block, move.value), move.tag
            for i in range(move.count):
                self.assign(lanes, move.place + i, values.data + i * values.step, values.mask, is_final)
            if move.tag >= 0:
                self.assign(lanes, move.place + 1, &tag, 0, is_final)

    cdef void access(self, Lanes lanes, const p.Instruction *now) noexcept nogil:
        """Carry out a READ or a WRITE."""
        cdef Operand row = operand(&self.block, now.a), width = operand(&self.block, now.b)
        cdef Operand values = operand(&self.block, now.c)
        cdef Py_ssize_t i, j, lane, n = now.n, stride = self.block.stride, each = self.buffers.count
        cdef Py_ssize_t stops = self.block.stops
        cdef double *out = self.block.registers + now.out * stride
        cdef const Buffer *buffers = self.buffers.table + self.first * each + now.extra
        cdef const Buffer *buffer
        cdef Overwritten *old
        cdef double *parts[<int>LANES]
        cdef Lane numbers[<int>LANES]
        cdef double first
        if now.extra >= each:
            self.stop_all(lanes, FAULT)
            return
        for j in range(lanes.count):
            lane = lanes.numbers[j]
            buffer, first = buffers + lane * each, value_of(row, 0, lane) * value_of(width, 0, lane)
            if first < 0:
                first += buffer.size
            if 0 <= first <= buffer.size - n:
                parts[lane] = buffer.data + <int64_t>first
            else:
                stop(&self.block, lane, FAULT)
        if self.block.stops != stops:
            memcpy(numbers, lanes.numbers, lanes.count)
            lanes.numbers = &numbers[0]
            lanes.count = self.drop_stopped(lanes)
        if now.op == p.READ:
            for i in range(n):  # the lanes are the inner loop, so that their loads wait for memory together
                for j in range(lanes.count):
                    out[i * stride + lanes.numbers[j]] = parts[lanes.numbers[j]][i]
            return
        old = <Overwritten *>push(&self.log.overwritten, n * lanes.count, sizeof(Overwritten))
        if old == NULL:
            self.stop_all(lanes, NO_MEMORY)
            return
        for j in range(lanes.count):
            lane = lanes.numbers[j]
            for i in range(n):
                old[j * n + i] = Overwritten(parts[lane] + i, parts[lane][i], lane)
                parts[lane][i] = value_of(values, i, lane)

    # What works on one lane at a time

    cdef inline void begin_draws(self, Lanes lanes, Stream *stream) noexcept nogil:
        if stream.has_begun:
            return
        cdef int place = <int>EVENTS if stream.entry < 0 else <int>COUNTERS + stream.entry
        cdef const double *counts = self.column(place)
        cdef Py_ssize_t i, lane
        for i in range(lanes.count):
            lane = lanes.numbers[i]
            start_lane(
                &self.draws,
                lane,
                <uint32_t *>self.streams.data + 4 * (self.first + lane),
                event_stream(counts[lane]) if stream.entry < 0
                else trial_stream(stream.entry, counts[lane] - 1, stream.after),
            )
        stream.has_begun = True

    cdef inline void single_out(self, Py_ssize_t lane, int address, int64_t count) noexcept nogil:
        cdef int64_t i
        for i in range(address, address + count if address >= 0 else address):
            self.cpu.registers[i] = self.block.registers[i * self.block.stride + lane]

    cdef void run_singly(self, Lanes lanes, const p.Instruction *now) noexcept nogil:
        cdef p.Extents sizes = p.extents_of(now)
        cdef Py_ssize_t i, j, lane, stride = self.block.stride
        cdef double *out = self.block.registers + now.out * stride
        cdef Processor *cpu = &self.cpu
        for j in range(lanes.count):
            lane = lanes.numbers[j]
            self.single_out(lane, now.a, sizes.a)
            self.single_out(lane, now.b, sizes.b)
            self.single_out(lane, now.c, sizes.c)
            if now.op >= p.UNIT:
                lend(&self.draws, lane, cpu)
            if not run_array_op(cpu, now, at(cpu, now.a), at(cpu, now.b), cpu.registers + now.out):
                stop(&self.block, lane, FAULT)
            if now.op >= p.UNIT:
                take_back(&self.draws, lane, cpu)
            for i in range(max(sizes.out, 1)):
                out[i * stride + lane] = cpu.registers[now.out + i]

    cdef Status render_into(self, Buffer *buffer, Py_ssize_t lane, const Rendering *rendering) noexcept nogil:
        cdef Processor *cpu = &self.cpu
        cdef Py_ssize_t i
        lend(&self.draws, lane, cpu)
        for i in range(rendering.inputs.first, rendering.inputs.first + rendering.inputs.count):
            self.single_out(lane, self.code.moves[i].value, self.code.moves[i].count)
        cdef double length = at(cpu, rendering.length)[0]
        if not 0 <= length < 1e12 / max(rendering.width, 1):
            return FAULT
        if not resize(buffer, <int64_t>length * rendering.width):
            return NO_MEMORY
        if buffer.size == 0:
            return DONE
        cdef Target target = Target(<char *>buffer.data, rendering.width * 8, 0, rendering.width,
                                    cnp.NPY_DOUBLE)
        self.renderer.length, self.renderer.block_count = <int64_t>length, 0
        return render(&self.renderer, cpu, self.code.writes, &rendering.array, 0, <int64_t>length, &target,
                      target.data)

    cdef void render_all(self, Lanes lanes, const Rendering *rendering, Stream *stream) noexcept nogil:
        """An array that reads no register is rendered once, and most envs have it already."""
        cdef Status status = DONE if rendering.buffer < self.buffers.count else FAULT
        cdef bint is_fixed = rendering.inputs.count == 0
        cdef Buffer *buffer
        cdef Py_ssize_t i, lane
        if not is_fixed:
            self.begin_draws(lanes, stream)
        elif status == DONE:
            status = self.render_into(&self.fixed, 0, rendering)
        if status != DONE:
            self.stop_all(lanes, status)
            return
        for i in range(lanes.count):
            lane = lanes.numbers[i]
            buffer = self.buffers.table + (self.first + lane) * self.buffers.count + rendering.buffer
            if is_fixed and holds(buffer, &self.fixed):
                continue
            if not set_aside(&self.log, buffer, lane) or is_fixed and not resize(buffer, self.fixed.size):
                stop(&self.block, lane, NO_MEMORY)
            elif is_fixed:
                memcpy(buffer.data, self.fixed.data, buffer.size * sizeof(double))
            else:
                status = self.render_into(buffer, lane, rendering)
                if status != DONE:
                    stop(&self.block, lane, status)

    # The way through the tree

    cdef void stop_all(self, Lanes lanes, Status status) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(lanes.count):
            stop(&self.block, lanes.numbers[i], status)

    cdef Py_ssize_t drop_stopped(self, Lanes lanes) noexcept nogil:
        cdef Py_ssize_t i, count = 0
        for i in range(lanes.count):
            lanes.numbers[count] = lanes.numbers[i]
            count += self.block.statuses[lanes.numbers[i]] == DONE
        return count

    cdef inline const p.Instruction *target(self, const p.Instruction *branch, double value) noexcept nogil:
        cdef const double *cases = self.code.constants + ~branch.b if branch.n else NULL
        cdef Py_ssize_t index = find_case(cases, branch.n, value)
        return NULL if index < 0 else self.code.instructions + <Py_ssize_t>cases[branch.extra + index]

    cdef void follow(self, const p.Instruction *now, Lanes lanes, Stream stream) noexcept nogil:
        """Take some lanes from an instruction to their leaves. This changes their list."""
        cdef Block *block = &self.block
        cdef Operand on
        cdef Py_ssize_t i, same, stops
        cdef uint64_t bits
        cdef double tag
        cdef int op
        while now != NULL:
            op, stops = now.op, block.stops
            if op == p.BRANCH or op == p.CASE:
                on = operand(block, now.a)
                if op == p.CASE:
                    self.fetch(lanes, now.c, block.registers + now.out * block.stride)
                    bits = self.common[now.c + 1]
                    memcpy(&tag, &bits, sizeof(bits))
                    on = Operand(self.column(now.c + 1), 0, -1) if bits == UINT64_MAX else Operand(&tag, 0, 0)
                while on.mask:
                    same = split(lanes, on.data)
                    if same == lanes.count:
                        break
                    self.follow(self.target(now, on.data[lanes.numbers[0]]), Lanes(lanes.numbers, same),
                                stream)
                    lanes = Lanes(lanes.numbers + same, lanes.count - same)
                now = self.target(now, value_of(on, 0, lanes.numbers[0]))
                continue
            elif op == p.LOAD:
                for i in range(now.n):
                    self.fetch(lanes, now.extra + i, block.registers + (now.out + i) * block.stride)
            elif op == p.READ or op == p.WRITE:
                self.access(lanes, now)
            elif op == p.STORE and now.extra < self.code.group_count:
                self.store(lanes, self.code.groups[now.extra], False)
            elif op == p.RENDER and now.extra < self.code.rendering_count:
                self.render_all(lanes, self.code.renderings + now.extra, &stream)
            elif op == p.CALL:
                self.call(lanes, now.extra)
                stream = Stream(now.extra, True, False)
            elif op == p.LEAF and now.extra < self.code.exit_count:
                self.finish(lanes, now.extra)
                return
            elif op >= p.UNIT:
                self.begin_draws(lanes, &stream)
                if not draw(&self.draws, block, lanes, now):
                    self.run_singly(lanes, now)
            elif not compute(block, lanes, now):
                self.run_singly(lanes, now)
            if block.stops != stops:
                lanes.count = self.drop_stopped(lanes)
                if lanes.count == 0:
                    return
            now += 1
        self.stop_all(lanes, UNKNOWN_PATH)

    cdef inline void enter(self, Lanes lanes, int64_t entry, Stream stream) noexcept nogil:
        if entry >= self.code.entry_count or self.code.entries[entry] < 0:
            self.stop_all(lanes, UNKNOWN_PATH)
            return
        self.block.registers = <double *>self.lane_registers.data
        self.block.registers += entry * self.code.register_count * self.block.stride
        self.follow(self.code.instructions + self.code.entries[entry], lanes, stream)

    cdef void call(self, Lanes lanes, int64_t entry) noexcept nogil:
        """Draw a trial."""
        cdef Lane numbers[<int>LANES]
        cdef double *registers = self.block.registers
        cdef Py_ssize_t stops = self.block.stops
        if entry >= self.counters or self.depth == DEEPEST:
            self.stop_all(lanes, FAULT)
            return
        self.count_up(lanes, <int>COUNTERS + entry, False)
        if self.block.stops == stops:
            memcpy(numbers, lanes.numbers, lanes.count)
            self.depth += 1
            self.enter(Lanes(&numbers[0], lanes.count), entry, Stream(entry, False, False))
            self.depth, self.block.registers = self.depth - 1, registers

    cdef inline Py_ssize_t pass_check(self, Lanes lanes, int number) noexcept nogil:
        """Return how many lanes may take a leaf without a comparison with Python. The others stop."""
        cdef const p.Leaf *leaf = self.code.leaves + number
        cdef Py_ssize_t i, lane
        cdef int *noted
        if self.trusting:
            noted = <int *>push(&self.leaves, 1, sizeof(int))
            if noted == NULL:
                self.stop_all(lanes, NO_MEMORY)
                return 0
            noted[0] = number
        elif leaf.unchecked > 0 or (self.age >= leaf.due and self.age >= self.code.rest):
            for i in range(lanes.count):
                lane = lanes.numbers[i]
                if self.column(<int>CHECKED)[lane] != self.column(<int>EVENTS)[lane] + 1:
                    stop(&self.block, lane, UNCHECKED)
            return self.drop_stopped(lanes)
        return lanes.count

    cdef void finish(self, Lanes lanes, int leaf) noexcept nogil:
        cdef const Exit *end = self.code.exits + leaf
        cdef const Move *move
        cdef Py_ssize_t i
        lanes.count = self.pass_check(lanes, leaf)
        if lanes.count == 0:
            return
        if self.depth:
            self.store(lanes, end.stores, False)
            return
        for i in range(end.results.first, end.results.first + end.results.count):
            move = self.code.moves + i
            if move.place >= self.results.field_count or move.count != self.results.fields[move.place].width:
                self.stop_all(lanes, FAULT)
                return
            deliver(self.results.fields + move.place, self.place, lanes, operand(&self.block, move.value))
        self.store(lanes, end.stores, True)
        self.count_up(lanes, <int>EVENTS, True)

    cdef inline void open(self, int64_t first, int64_t span) noexcept nogil:
        self.first, self.place, self.block.span, self.block.stops = first, first, span, 0
        memset(self.block.statuses, DONE, span)

    def run(self, EnvCode code not None, envs, Results results not None, int64_t entry, cnp.ndarray actions,
            cnp.ndarray which, int64_t age, int64_t first, int64_t last):
        """Run an entry for the envs [first, last) that the mask `which` has, or with None for all of them.

        `actions` are float64 or int64, and `age` counts as that of the code. Returns (env, Status) for each
        env that has stopped.
        """
        self.load(code, envs, results, envs.common, last - first)
        cdef int64_t i, j, count = results.rows, place = <int>COUNTERS + self.counters
        cdef int64_t width = 0 if actions is None else cnp.PyArray_SIZE(actions) // max(count, 1)
        if not 0 <= first <= last <= count <= self.rows or entry < 0 or place + width > self.columns.shape[0]:
            raise IndexError(f"There are no envs {first} to {last} with such actions.")
        cdef const char *chosen = NULL if which is None else <char *>data_of(which, cnp.NPY_BOOL, count, 1)
        cdef bint are_whole = width and cnp.PyArray_ISINTEGER(actions)
        cdef void *given = NULL
        if width:
            given = data_of(actions, cnp.NPY_INT64 if are_whole else cnp.NPY_DOUBLE, count, width)
        cdef Lane numbers[<int>LANES]
        cdef Lanes lanes
        cdef double *column
        cdef list stopped = []
        self.age, self.trusting = age - code.birth, False
        with nogil:
            while first < last:
                self.open(first, min(last - first, self.block.stride))
                lanes = Lanes(&numbers[0], self.block.span if chosen == NULL else 0)
                for i in range(lanes.count):
                    numbers[i] = i
                for i in range(0 if chosen == NULL else self.block.span):
                    numbers[lanes.count] = i
                    lanes.count += chosen[first + i] != 0
                for i in range(width):
                    column = self.to_change(lanes, place + i, True)
                    for j in range(self.block.span):
                        if are_whole:
                            column[j] = (<int64_t *>given)[(first + j) * width + i]
                        else:
                            column[j] = (<double *>given)[(first + j) * width + i]
                if lanes.count:
                    self.enter(lanes, entry, Stream(-1, False, False))
                    settle(&self.log, &self.block)
                if self.block.stops:
                    with gil:
                        for i in range(self.block.span):
                            if self.block.statuses[i] != DONE:
                                stopped.append((first + i, self.block.statuses[i]))
                first += self.block.span
        return stopped

    def run_unchecked(self, EnvCode code not None, envs, Results results, int64_t entry, int64_t env):
        """Run an entry for a row that `common` does not cover, and that has its action.

        Results go to their first place. Returns the Status, and the leaves that it has passed.
        """
        self.load(code, envs, results, None, 1)
        cdef bint is_trial = entry < self.counters
        if not (0 <= env < self.rows and entry >= 0 and (is_trial or results and results.rows > 0)):
            raise IndexError(f"Entry {entry} cannot run for env {env}.")
        cdef Lane lane = 0
        self.open(env, 1)
        self.place, self.trusting, self.leaves.count = 0, True, 0
        if is_trial:
            self.call(Lanes(&lane, 1), entry)
        else:
            self.enter(Lanes(&lane, 1), entry, Stream(-1, False, False))
        settle(&self.log, &self.block)
        return self.block.statuses[0], [(<int *>self.leaves.items)[i] for i in range(self.leaves.count)]
