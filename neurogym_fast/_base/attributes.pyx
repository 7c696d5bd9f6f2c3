# cython: auto_pickle=False
"""What a task notes about its own __dict__ and class, to spare the engine their look-ups."""

from cpython.object cimport Py_TYPE


cdef extern from "Python.h":
    """
    #define HAS_PLAIN_ACCESS(object) (Py_TYPE(object)->tp_getattro == PyObject_GenericGetAttr \
                                      && Py_TYPE(object)->tp_setattro == PyObject_GenericSetAttr)
    """
    bint HAS_PLAIN_ACCESS(object instance)
    Py_ssize_t PyDict_GET_SIZE(object mapping)


FIELDS = (
    "_default_ob_value", "_duration", "_gt_built", "_has_gt", "_ob_built", "_tmax", "_top", "action_space",
    "dt", "end_ind", "end_t", "gt", "num_tr", "num_tr_exp", "ob", "observation_space", "performance",
    "r_tmax", "rng", "start_ind", "start_t", "t", "t_ind", "timing", "tmax", "trial",
)
cdef tuple METHODS = (
    "_add_ob", "_step", "add_period", "add_randn", "gt_now", "in_period", "post_step", "sample_time", "step",
    "step_rule", "view_ob",
)
cdef dict NUMBERS = {name: number for number, name in enumerate(FIELDS + METHODS)}
cdef dict ORIGINALS = {}


cdef class Notes:
    """The base of all tasks. It holds no state of theirs."""


cdef int note_originals(cls) except -1:
    """Make the methods of this compiled class the ones that do not count as replaced."""
    for name in METHODS:
        if name in cls.__dict__:
            ORIGINALS[name] = cls.__dict__[name]
    return 0


cdef bint intercepts(env) except -1:
    cdef PyObject *found
    cdef bint described = False
    for name in FIELDS:
        found = _PyType_Lookup(type(env), name)
        described |= found != NULL and Py_TYPE(<object>found).tp_descr_set != NULL
    return described or not HAS_PLAIN_ACCESS(env)


cdef int renew(Notes env, dict state) except -1:
    cdef Py_ssize_t position = 0, number
    cdef PyObject *key = NULL
    env.clock.stamp = 0
    env.version, env.replaced, env.direct = 0, 0, not intercepts(env)
    for number in range(FIELD_COUNT):
        env.positions[number] = -1
    for number, name in enumerate(METHODS):
        if name in ORIGINALS and _PyType_Lookup(type(env), name) != <PyObject *>ORIGINALS[name]:
            env.replaced |= 1 << number
    while PyDict_Next(state, &position, &key, NULL):
        env.last, env.last_name = position - 1, key
        number = NUMBERS.get(<object>key, -1)
        if number >= FIELD_COUNT:
            env.replaced |= 1 << (number - FIELD_COUNT)
        elif number >= 0 and env.direct:
            env.positions[number] = env.last
    env.rule = _PyType_Lookup(type(env), "step_rule")
    env.version, env.size = VERSION_OF(env), len(state)
    return 0


cdef inline bint is_current(Notes env, dict state) noexcept:
    # A new attribute goes to the end of a dict, so it shows there even if another has been deleted.
    cdef Py_ssize_t position = env.last
    cdef PyObject *key = NULL
    return (
        env.version == VERSION_OF(env) != 0
        and env.size == PyDict_GET_SIZE(state)
        and PyDict_Next(state, &position, &key, NULL)
        and key == env.last_name
        and not PyDict_Next(state, &position, &key, NULL)
    )


cdef dict state_of(env):
    cdef dict state = <dict>PyObject_GenericGetDict(env, NULL)
    if (<Notes>env).stamp == STAMP_OF(state) != 0 and (<Notes>env).version == VERSION_OF(env) != 0:
        return state
    if not is_current(<Notes>env, state):
        renew(<Notes>env, state)
    (<Notes>env).stamp = STAMP_OF(state)
    return state
