# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""`step` for many envs at once. Each env is a column of the machine, and has a slot that holds its trial."""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject
from cython cimport floating
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from neurogym_fast._random.keyed_stream cimport Position, read_normals
from neurogym_fast._runtime.interpreter cimport DONE, NO_MEMORY, Status, at
from neurogym_fast._runtime.machine cimport Machine, target_of
from neurogym_fast._runtime.program cimport Code
from neurogym_fast._runtime.render.write_layout cimport Scratch, reserve
from neurogym_fast._task.rules cimport Scene, StepRule

import numpy as np
from gymnasium.error import ResetNeeded

from neurogym_fast._base.errors import trial_too_large
from neurogym_fast._task.stepping import has_single_precision, read_action

cnp.import_array()

cdef extern from *:
    """
    #ifdef __GNUC__
    /* Without the empty statement, gcc finds that the caller has no effect, and drops it. */
    #define PREFETCH(address) do { __builtin_prefetch(address); __asm__ volatile(""); } while (0)
    #else
    #define PREFETCH(address) ((void)0)
    #endif
    """
    void PREFETCH(const void *address)

cdef enum:
    AHEAD = 12  # slots between a prefetch and its use
    CACHE_LINE = 64
    FIRST_LINES = 16

cdef enum:
    # The numbers that describe a trial. The start and end of each of the rule's periods follow, and
    # then its fields.
    RULE, DT, TMAX, R_TMAX, HAS_GT, PERIODS


cdef struct EnvSlot:
    int64_t index        # the present step of the trial
    int64_t length       # the rows of ob and gt; 0 while there is no trial
    char *ob
    double *gt
    double dt, tmax
    PyObject *rule       # borrowed from EnvSlots.rules
    bint has_gt
    uint32_t serial      # differs from one trial to the next
    double performance
    Scratch numbers      # doubles
    Scratch rows         # holds gt, then ob


cdef struct Results:
    # Where a step writes, with an entry for each env.
    char *ob
    char *gt
    bint whole           # whether gt holds int64, and not doubles
    double *reward
    double *performance
    char *ended
    char *labelled


@cython.final
cdef class SlotScene(Scene):
    """Reads a rule's numbers from a slot."""

    cdef EnvSlot *slot
    cdef const double *actions
    cdef int64_t action_width, label_width
    cdef bint single

    cdef bint is_single(self) noexcept:
        return self.single

    cdef inline double *field(self, int field) noexcept:
        cdef Py_ssize_t periods = len((<StepRule>self.slot.rule).periods)
        return <double *>self.slot.numbers.data + <int>PERIODS + 2 * periods + field

    cdef bint inside(self, int period) except -1:
        cdef const double *edges = <double *>self.slot.numbers.data + <int>PERIODS + 2 * period
        return edges[0] <= self.t < edges[1]

    cdef bint is_last_step(self) except -1:
        return runs_out(self.slot)

    cdef double action(self, int component) except? -1:
        if component >= self.action_width:
            raise IndexError(f"The step rule needs actions of more than {self.action_width} numbers.")
        return self.actions[component]

    cdef double label(self, int component) except? -1:
        if not self.slot.has_gt:
            raise TypeError("The step rule needs a ground truth. Call set_groundtruth in each trial.")
        if component >= self.label_width:
            raise IndexError(f"The step rule needs a ground truth of more than {self.label_width} numbers.")
        return self.slot.gt[self.slot.index * self.label_width + component]

    cdef double read(self, int field) except? -1:
        return self.field(field)[0]

    cdef int write(self, int field, double value) except -1:
        self.field(field)[0] = value
        return 0

    cdef double performance(self) except? -1:
        return self.slot.performance

    cdef int score(self, double performance) except -1:
        self.slot.performance = performance
        return 0


cdef inline bint runs_out(const EnvSlot *slot) noexcept:
    return (slot.index + 2) * slot.dt > slot.tmax


cdef inline void prefetch(const EnvSlot *slot, int64_t row_bytes, int64_t label_width) noexcept:
    # The trials of many envs outgrow the cache, and the processor cannot guess where the next one lies.
    cdef const char *end = slot.ob + (slot.index + 2) * row_bytes - 1
    cdef int64_t line
    PREFETCH(slot.gt + slot.index * label_width)
    for line in range(min(row_bytes // CACHE_LINE + 1, 8)):
        PREFETCH(end - line * CACHE_LINE)


cdef inline void copy_label(char *out, bint whole, const EnvSlot *slot, int64_t width) noexcept:
    cdef const double *label = slot.gt + slot.index * width
    cdef int64_t i
    if whole and width == 1:
        (<int64_t *>out)[0] = <int64_t>label[0]
    elif whole:
        for i in range(width):
            (<int64_t *>out)[i] = <int64_t>label[i]
    else:
        copy_row(out, <const char *>label, width * sizeof(double))


cdef inline void copy_row(char *out, const char *row, int64_t size) noexcept:
    # Rows hold whole 4-byte words. For the shortest ones, a call to memcpy would cost more than the copy.
    if size > 32:
        memcpy(out, row, size)
    elif size >= 16:
        memcpy(out, row, 16)
        memcpy(out + size - 16, row + size - 16, 16)
    elif size >= 8:
        memcpy(out, row, 8)
        memcpy(out + size - 8, row + size - 8, 8)
    elif size == sizeof(int32_t):
        memcpy(out, row, sizeof(int32_t))


cdef inline cnp.ndarray zeros_like(cnp.ndarray model):
    return cnp.PyArray_ZEROS(cnp.PyArray_NDIM(model), cnp.PyArray_DIMS(model), cnp.PyArray_TYPE(model), 0)


cdef inline cnp.ndarray empty_like(cnp.ndarray model):
    return cnp.PyArray_EMPTY(cnp.PyArray_NDIM(model), cnp.PyArray_DIMS(model), cnp.PyArray_TYPE(model), 0)


@cython.final
cdef class EnvSlots(Machine):
    """The trials that the envs are in.

    A slot takes its next trial from the plan given to `use`. Where that is not possible, it calls
    `help(column)`, which must end with a successful `take_planned` or with `take`.

    Args:
        ob: An array with the shape and dtype of the observations of all envs.
        gt: Likewise for the labels, in int64 or float64.
        action_space: That of all envs.
    """

    cdef EnvSlot *slots
    cdef int64_t count, row_bytes
    cdef bint planned
    cdef list rules
    cdef SlotScene scene
    cdef object action_space
    cdef cnp.ndarray like_ob, like_gt, like_flags, like_numbers, choices, last_steps

    def __init__(self, cnp.ndarray ob not None, cnp.ndarray gt not None, action_space):
        if self.slots != NULL:
            raise ValueError("These slots are already set up.")
        cdef int64_t count = len(ob)
        if len(gt) != count or action_space.shape[0] != count or gt.dtype not in (np.int64, np.float64):
            raise ValueError("Each env needs an observation, an action, and a label in int64 or float64.")
        self.like_ob, self.like_gt, self.action_space = ob.copy(), gt.copy(), action_space
        self.like_flags, self.like_numbers = np.zeros(count, bool), np.zeros(count)
        self.choices, self.last_steps = np.zeros(action_space.shape), np.zeros(count, np.int64)
        self.targets[0] = target_of(self.like_ob.reshape(count, 1, -1), count, 1)
        self.targets[1] = target_of(np.zeros((count, 1, gt.size // count)), count, 1)
        self.targets[0].row_stride = self.row_bytes = ob.nbytes // count
        self.targets[1].row_stride = self.targets[1].width * sizeof(double)
        self.rules, self.scene = [], SlotScene()
        self.scene.action_width, self.scene.label_width = self.choices.size // count, self.targets[1].width
        self.slots = <EnvSlot *>calloc(count, sizeof(EnvSlot))
        if self.slots == NULL:
            raise MemoryError(f"{count} envs do not fit in memory.")
        self.count = count

    def __dealloc__(self):
        cdef int64_t i
        for i in range(self.count):
            free(self.slots[i].numbers.data)
            free(self.slots[i].rows.data)
        free(self.slots)

    def __reduce__(self):
        cdef EnvSlot *slot
        cdef int64_t i
        trials = []
        for i in range(self.count):
            slot = self.slots + i
            trial = None
            if slot.length and slot.rule != NULL:
                rows = (<char *>slot.rows.data)[: slot.length * (self.row_bytes + self.targets[1].row_stride)]
                rule = <StepRule>slot.rule
                size = (<int>PERIODS + 2 * len(rule.periods) + len(rule.fields)) * sizeof(double)
                trial = rows, (<char *>slot.numbers.data)[:size], slot.index, slot.performance
            trials.append((slot.serial, trial))
        return EnvSlots, (self.like_ob, self.like_gt, self.action_space), (self.rules, self.last_steps,
                                                                           trials)

    def __setstate__(self, state):
        cdef EnvSlot *slot
        rules, last_steps, trials = state
        self.vacate(range(self.count))
        self.rules, self.last_steps[:] = [<StepRule?>rule for rule in rules], last_steps
        for column, (serial, trial) in enumerate(trials):
            slot = self.slot_of(column)
            if trial is not None:
                rows, numbers, index, performance = trial
                length = len(rows) // (self.row_bytes + self.targets[1].row_stride)
                if not 0 <= index < length:
                    raise ValueError(f"Step {index} is not in a trial of {length} steps.")
                gt = np.frombuffer(rows, float, length * self.targets[1].width).reshape(length, -1)
                ob = np.frombuffer(rows, self.like_ob.dtype, offset=gt.nbytes).reshape(length, -1)
                self.take(column, ob, gt, np.frombuffer(numbers))
                slot.index, slot.performance = index, performance
            slot.serial = serial

    def number_of(self, StepRule rule not None):
        """Return the number by which the description of a trial names this rule."""
        for number, known in enumerate(self.rules):  # a pickle makes a new rule of the one on a class
            if known is rule or (type(known) is type(rule) and known._arguments() == rule._arguments()):
                return number
        self.rules.append(rule)
        return len(self.rules) - 1

    def use(self, Code code, columns):
        """Take trials from this code. Pass None before the code or the state of `columns` changes."""
        self.planned = False
        if code is not None:
            self.load(code, columns)
            self.planned = self.cursors.shape[0] >= self.count

    cdef EnvSlot *slot_of(self, int64_t column) except NULL:
        if not 0 <= column < self.count:
            raise IndexError(f"There is no env {column}.")
        return self.slots + column

    cdef bint make_room(self, EnvSlot *slot, int64_t length) noexcept:
        cdef int64_t labels = length * self.targets[1].row_stride
        slot.length = 0
        if <double>length * (self.row_bytes + self.targets[1].row_stride) > 1e15:
            return False
        if not reserve(&slot.rows, labels + length * self.row_bytes):
            return False
        slot.gt, slot.ob = <double *>slot.rows.data, <char *>slot.rows.data + labels
        return True

    cdef int describe(self, EnvSlot *slot, const double *numbers, int64_t count, int64_t length) except -1:
        """Begin the trial whose rows the slot holds."""
        if count < <int>PERIODS or not 0 <= numbers[<int>RULE] < len(self.rules):
            raise ValueError("The description of a trial names no step rule.")
        cdef StepRule rule = self.rules[<Py_ssize_t>numbers[<int>RULE]]
        if count != <int>PERIODS + 2 * len(rule.periods) + len(rule.fields):
            raise ValueError("The description of a trial does not fit its step rule.")
        if not reserve(&slot.numbers, count * sizeof(double)):
            raise MemoryError("A trial does not fit in memory.")
        memcpy(slot.numbers.data, numbers, count * sizeof(double))
        slot.rule, slot.has_gt = <PyObject *>rule, numbers[<int>HAS_GT] != 0
        slot.dt, slot.tmax = numbers[<int>DT], numbers[<int>TMAX]
        slot.index, slot.length, slot.performance = 0, length, 0
        slot.serial += 1
        return 0

    cdef int from_plan(self, int64_t column) except -1:
        cdef EnvSlot *slot = self.slots + column
        cdef int64_t line
        PREFETCH(slot.numbers.data)
        for line in range(min(slot.rows.size // CACHE_LINE, FIRST_LINES)):  # they arrive while `begin` runs
            PREFETCH(<char *>slot.rows.data + line * CACHE_LINE)
        cdef Status status = self.begin(column, False)
        if status != DONE:
            return status
        if not self.make_room(slot, self.length):
            return NO_MEMORY
        self.targets[0].data, self.targets[1].data = slot.ob, <char *>slot.gt
        status = self.render_rows(0, self.length, 0, 0)
        if status == DONE:
            self.describe(slot, at(&self.cpu, self.leaf.outputs), self.leaf.output_count, self.length)
            self.finish(column)
        return status

    cdef inline int next_trial(self, int64_t column, help) except -1:
        self.slots[column].length = 0
        if not self.planned or self.from_plan(column) != DONE:
            help(column)
        if self.slots[column].length == 0:
            raise ValueError(f"Env {column} was given no trial.")
        return 0

    def take_planned(self, int64_t column):
        """Give an env its next trial from the plan, and return the machine's status."""
        self.slot_of(column)
        if not self.planned:
            raise ValueError("No plan is in use.")
        return self.from_plan(column)

    def take(self, int64_t column, ob, gt, const double[::1] numbers):
        """Give an env a trial that Python has drawn."""
        cdef EnvSlot *slot = self.slot_of(column)
        cdef cnp.ndarray rows = np.ascontiguousarray(ob, self.like_ob.dtype)
        cdef cnp.ndarray labels = np.ascontiguousarray(gt[:len(ob)], float)
        cdef int64_t length = len(rows)
        if rows.nbytes != length * self.row_bytes or labels.nbytes != length * self.targets[1].row_stride:
            raise ValueError(
                f"A trial has ob of shape {np.shape(ob)} and gt of shape {np.shape(gt)}, but the others have "
                f"rows of shape {np.shape(self.like_ob)[1:]} and {np.shape(self.like_gt)[1:]}."
            )
        if not self.make_room(slot, length):
            raise trial_too_large()
        memcpy(slot.ob, rows.data, rows.nbytes)
        memcpy(slot.gt, labels.data, labels.nbytes)
        self.describe(slot, &numbers[0], numbers.shape[0], length)

    def outcome(self, int64_t column):
        """Return the performance of an env's last trial, and the fields of its rule as steps left them."""
        cdef EnvSlot *slot = self.slot_of(column)
        if slot.rule == NULL:
            return 0.0, []
        self.scene.slot = slot
        return slot.performance, [self.scene.read(i) for i in range(len((<StepRule>slot.rule).fields))]

    def field(self, int number):
        """Return the present value of one field of the rule, for each env."""
        cdef cnp.ndarray values = empty_like(self.like_numbers)
        cdef int64_t i
        for i in range(self.count):
            self.scene.slot = self.slots + i
            if self.slots[i].rule == NULL or not 0 <= number < len((<StepRule>self.slots[i].rule).fields):
                raise IndexError(f"The rule of env {i} has no field {number}.")
            (<double *>values.data)[i] = self.scene.read(number)
        return values

    def last_step(self):
        """Return the index of the step with which each env's last trial ended."""
        return self.last_steps.copy()

    def step_index(self, int64_t column):
        """Return the index of the step that an env takes next."""
        if self.slot_of(column).index >= self.slots[column].length:
            raise ResetNeeded(f"Env {column} has no trial. Call reset().")
        return self.slots[column].index

    def serials(self):
        """Return a number for each env, which goes up by one whenever it is given a trial."""
        cdef cnp.ndarray serials = np.empty(self.count, np.uint32)
        cdef int64_t i
        for i in range(self.count):
            (<uint32_t *>serials.data)[i] = self.slots[i].serial
        return serials

    def observations(self):
        """Return the row of its trial at which each env stands."""
        cdef cnp.ndarray ob = empty_like(self.like_ob)
        cdef int64_t i, index
        for i in range(self.count):
            index = self.step_index(i)
            copy_row(ob.data + i * self.row_bytes, self.slots[i].ob + index * self.row_bytes, self.row_bytes)
        return ob

    def vacate(self, columns):
        """Drop the trials of these envs."""
        cdef EnvSlot *slot
        for column in columns:
            slot = self.slot_of(column)
            slot.length, slot.rule = 0, NULL

    def restart(self, const cnp.npy_bool[::1] which, help):
        """Move these envs on to the start of a trial, unless they are there. Return their observations."""
        cdef cnp.ndarray ob = zeros_like(self.like_ob)
        cdef int64_t i
        for i in range(min(self.count, which.shape[0])):
            if which[i]:
                if self.slots[i].index or self.slots[i].length == 0:
                    self.slots[i].performance = 0
                    self.next_trial(i, help)
                copy_row(ob.data + i * self.row_bytes, self.slots[i].ob, self.row_bytes)
        return ob

    cdef cnp.ndarray read_actions(self, actions):
        """Return the actions as doubles."""
        cdef cnp.ndarray given
        cdef const int64_t *whole
        cdef double *doubles
        cdef int64_t i
        self.scene.single = False
        if type(actions) is cnp.ndarray and cnp.PyArray_TYPE(<cnp.ndarray>actions) == cnp.NPY_INT64:
            given = <cnp.ndarray>actions
            if cnp.PyArray_ISCARRAY_RO(given) and cnp.PyArray_SAMESHAPE(given, self.choices):
                whole, doubles = <int64_t *>given.data, <double *>self.choices.data
                for i in range(cnp.PyArray_SIZE(given)):
                    doubles[i] = whole[i]
                return self.choices
        given = read_action(actions, self.action_space)
        self.scene.single = has_single_precision(actions)
        if not cnp.PyArray_SAMESHAPE(given, self.choices):
            raise ValueError("The action space has changed.")
        return given

    cdef int step_each(self, const double *actions, const char *resting, Results out, help) except -1:
        # The caller guarantees an entry for each env in all arrays, and zeros in all of `out` but ob.
        cdef SlotScene scene = self.scene
        cdef EnvSlot *slots = self.slots
        cdef EnvSlot *slot
        cdef int64_t i, count = self.count, row_bytes = self.row_bytes
        cdef int64_t action_width = scene.action_width, label_width = scene.label_width
        for i in range(count):
            slot = slots + i
            if i + AHEAD < count:
                prefetch(slot + AHEAD, row_bytes, label_width)
            if slot.index >= slot.length:
                raise ResetNeeded("An error has left an env without a trial. Call reset().")
            if not resting[i]:
                scene.slot, scene.actions = slot, actions + i * action_width
                scene.t, scene.reward, scene.ends_trial = slot.index * slot.dt, 0, False
                (<StepRule>slot.rule).apply(scene)
                out.reward[i], out.labelled[i] = scene.reward, slot.has_gt
                copy_label(out.gt + 8 * i * label_width, out.whole, slot, label_width)
                if scene.ends_trial or runs_out(slot):
                    if not scene.ends_trial:
                        out.reward[i] += (<double *>slot.numbers.data)[<int>R_TMAX]
                    out.ended[i], out.performance[i] = True, slot.performance
                    (<int64_t *>self.last_steps.data)[i] = slot.index
                    self.next_trial(i, help)
                else:
                    slot.index += 1
                    if slot.index == slot.length:
                        raise IndexError(f"A trial's tmax lies beyond its {slot.length} steps of ob.")
            copy_row(out.ob + i * row_bytes, slot.ob + slot.index * row_bytes, row_bytes)
        return 0

    def step(self, actions, cnp.ndarray resting, help):
        """Step all envs but the `resting` ones, which give zeros. Return Gymnasium's five values."""
        if self.slots == NULL:
            raise ValueError("These slots are not set up.")
        cdef cnp.ndarray choices = self.read_actions(actions)
        resting = self.like_flags if resting is None else np.ascontiguousarray(resting, bool)
        if cnp.PyArray_SIZE(resting) != self.count:
            raise ValueError("resting needs one flag for each env.")
        cdef cnp.ndarray ob = empty_like(self.like_ob), gt = zeros_like(self.like_gt)
        cdef cnp.ndarray reward = zeros_like(self.like_numbers), performance = zeros_like(self.like_numbers)
        cdef cnp.ndarray ended = zeros_like(self.like_flags), scored = zeros_like(self.like_flags)
        cdef cnp.ndarray stepped = zeros_like(self.like_flags), labelled = zeros_like(self.like_flags)
        cdef Results out = Results(
            ob.data, gt.data, cnp.PyArray_TYPE(gt) != cnp.NPY_DOUBLE, <double *>reward.data,
            <double *>performance.data, ended.data, labelled.data
        )
        self.step_each(<double *>choices.data, resting.data, out, help)
        memcpy(scored.data, ended.data, self.count)
        cdef int64_t i, count = self.count
        cdef char *moved = stepped.data
        cdef const char *rests = resting.data
        for i in range(count):
            moved[i] = not rests[i]
        info = {
            "new_trial": ended,
            "_new_trial": stepped,
            "gt": gt,
            "_gt": labelled,
            "performance": performance,
            "_performance": scored,
        }
        return ob, reward, zeros_like(self.like_flags), zeros_like(self.like_flags), info


def fill_noise_rows(double[:, ::1] out, const uint32_t[:, ::1] keys, const int64_t[:, ::1] places):
    """Give each row the noise of its own key. Its place is (number of the draw, row within that draw)."""
    cdef Position position
    cdef Py_ssize_t i, k, count = out.shape[0], width = out.shape[1]
    if keys.shape[0] != count or keys.shape[1] != 4 or places.shape[0] != count or places.shape[1] != 2:
        raise ValueError("Each row needs a key of four words and a place of two numbers.")
    for i in range(count):
        if not 0 <= places[i, 1] < count:
            raise IndexError(f"There is no row {places[i, 1]}.")
        for k in range(4):
            position.key[k] = keys[i, k]
        position.trial, position.block = places[i, 0], -1
        read_normals(&position, places[i, 1] * width, width, &out[i, 0])


def show_rows(floating[:, :] ob, const double[:, ::1] rows, const cnp.npy_intp[::1] places, bint adds):
    """Write rows[places[i]] over ob[i], or add it. The channels of `ob` must be adjacent."""
    cdef Py_ssize_t i, k, width = rows.shape[1]
    cdef const double *row
    cdef floating *out
    if ob.shape[0] != places.shape[0] or ob.shape[1] != width or ob.strides[1] != sizeof(floating):
        raise ValueError("The rows do not fit the observations.")
    for i in range(ob.shape[0]):
        if not 0 <= places[i] < rows.shape[0]:
            raise IndexError(f"There is no row {places[i]}.")
        out, row = &ob[i, 0], &rows[places[i], 0]
        if adds:
            for k in range(width):
                out[k] = <floating>(out[k] + row[k])
        else:
            for k in range(width):
                out[k] = <floating>row[k]
