# Quick access to a task's attributes, which stay in its __dict__.
#
# Hashing a name costs more than most of what `step` does. So each task remembers at which position of
# its __dict__ it last saw each name, and which methods it replaces. `state_of` renews these notes when
# the class or the set of attributes has changed; call it first, and pass on what it returns.

cimport numpy as cnp
from cpython.dict cimport PyDict_Next
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject, PyObject_GetAttr
from cpython.tuple cimport PyTuple_GET_ITEM
from libc.stdint cimport uint64_t


# All of CPython's internals that the package uses. Without the versions of classes, and `_PyType_Lookup`,
# which renews them, `step` takes over twice as long. The stamps of dicts, gone in 3.14, save a tenth of it.
cdef extern from "Python.h":
    """
    #define CLASS_VERSION(cls) (((PyTypeObject *)(cls))->tp_version_tag)
    #define VERSION_OF(object) CLASS_VERSION(Py_TYPE(object))
    /* A number that no other dict, and no other content of this one, ever has; or 0 if there is none. */
    static inline uint64_t STAMP_OF(PyObject *mapping) {
    #if PY_VERSION_HEX < 0x030E0000 && !defined(Py_GIL_DISABLED)
        _Py_COMP_DIAG_PUSH _Py_COMP_DIAG_IGNORE_DEPR_DECLS
        return ((PyDictObject *)mapping)->ma_version_tag;
        _Py_COMP_DIAG_POP
    #else
        return 0;
    #endif
    }
    """
    uint64_t STAMP_OF(dict mapping)
    unsigned int CLASS_VERSION(object cls)  # it changes when the class does, and never comes again; or 0
    unsigned int VERSION_OF(object instance)  # that of its class
    PyObject *_PyType_Lookup(type cls, object name)
    object PyObject_GenericGetDict(object instance, void *context)


cdef extern from "numpy/arrayscalars.h":
    """
    #define IS_INT64(value) Py_IS_TYPE(value, &PyInt64ArrType_Type)
    #define IS_FLOAT64(value) Py_IS_TYPE(value, &PyDoubleArrType_Type)
    #define INT64_VALUE(value) PyArrayScalar_VAL(value, Int64)
    """
    bint is_int64 "IS_INT64"(object value)
    bint is_float64 "IS_FLOAT64"(object value)
    cnp.int64_t int64_value "INT64_VALUE"(object value)


cdef enum Field:  # in the order of FIELDS
    DEFAULT_OB_VALUE, DURATION, GT_BUILT, HAS_GT, OB_BUILT, LONGEST, TOP, ACTION_SPACE, DT, END_IND, END_T
    GT, NUM_TR, NUM_TR_EXP, OB, OBSERVATION_SPACE, PERFORMANCE, R_TMAX, RNG, START_IND, START_T, T, T_IND
    TIMING, TMAX, TRIAL, FIELD_COUNT


cdef enum Method:  # in the order of METHODS
    PRIVATE_ADD_OB, RULE_STEP, ADD_PERIOD, ADD_RANDN, GT_NOW, IN_PERIOD, POST_STEP, SAMPLE_TIME, STEP
    STEP_RULE, VIEW_OB, METHOD_COUNT


cdef struct Clock:
    # What a usual step reads. It holds, and its objects live, while the __dict__ has this stamp.
    uint64_t stamp
    Py_ssize_t t, dt, index
    double tmax
    PyObject *time
    PyObject *ob     # or NULL
    PyObject *gt     # NULL unless the trial has set it


cdef class Notes:
    # A fresh object has version 0, which is never valid, so copies and pickles need none of this.
    cdef unsigned int version             # of the class
    cdef uint64_t stamp                   # of the __dict__, when these notes were last found to hold
    cdef Clock clock
    cdef Py_ssize_t size                  # of the __dict__
    cdef Py_ssize_t last                  # the position of its last entry
    cdef PyObject *last_name              # only compared, never followed
    cdef PyObject *rule                   # the class's step_rule, which lives as long as that version
    cdef bint direct                      # false if the class intercepts attributes
    cdef unsigned int replaced            # a bit for each Method
    cdef Py_ssize_t positions[<int>FIELD_COUNT]  # hints, checked at each use; -1 for none


cdef tuple FIELDS
cdef dict state_of(env)
cdef int note_originals(cls) except -1


# In all that follows, the caller guarantees that `env` is a Notes.

cdef inline PyObject *entry_at(dict state, Py_ssize_t position, PyObject *name) noexcept:
    # The value at this position of the dict if its key is this very string, else NULL.
    cdef PyObject *key = NULL
    cdef PyObject *value = NULL
    return value if PyDict_Next(state, &position, &key, &value) and key == name else NULL


cdef inline PyObject *peek(env, dict state, Field field) noexcept:
    # The attribute if it is where it was last seen, else NULL. Valid until other code runs.
    return entry_at(state, (<Notes>env).positions[<int>field], PyTuple_GET_ITEM(FIELDS, field))


cdef inline object get(env, dict state, Field field):
    cdef PyObject *found = peek(env, state, field)
    return PyObject_GetAttr(env, <object>PyTuple_GET_ITEM(FIELDS, field)) if found == NULL else <object>found


cdef inline int put(env, dict state, Field field, value) except -1:
    cdef PyObject *name = PyTuple_GET_ITEM(FIELDS, field)
    if (<Notes>env).direct:
        state[<object>name] = value
    else:
        setattr(env, <object>name, value)
    return 0


cdef inline bint overridden(env, Method method) noexcept:
    # Whether the class, or this one instance, has replaced a method.
    return (<Notes>env).replaced >> <int>method & 1


cdef inline bint read_whole(value, long long *out) noexcept:
    # Read an int or an int64 that a double holds exactly. False for all other values.
    cdef int overflow = 0
    if type(value) is int:
        out[0] = PyLong_AsLongLongAndOverflow(value, &overflow)
    elif is_int64(value):
        out[0] = int64_value(value)
    else:
        return False
    return overflow == 0 and -(1LL << 52) < out[0] < (1LL << 52)


cdef inline bint read_number(value, double *out) noexcept:
    # Read such a whole number, a float or a float64.
    cdef long long whole = 0
    if read_whole(value, &whole):
        out[0] = whole
    elif type(value) is float or is_float64(value):
        out[0] = PyFloat_AS_DOUBLE(value)
    else:
        return False
    return True
