# Reading and writing a task's attributes straight in its __dict__, at a third of the usual cost.
#
# `state` is what `state_of(env)` returned. For a class that intercepts attributes it is an empty
# stand-in, and these functions then do exactly what `getattr` and `setattr` do.

cimport numpy as cnp
from cpython.dict cimport PyDict_GetItemWithError
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject


cdef extern from "Python.h":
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


cdef dict state_of(env)


cdef inline object get(env, dict state, str name):
    # The caller guarantees that the name is in attributes.NAMES.
    cdef PyObject *found = PyDict_GetItemWithError(state, name)
    return getattr(env, name) if found == NULL else <object>found


cdef inline int put(env, dict state, str name, value) except -1:
    if len(state):
        state[name] = value
    else:
        setattr(env, name, value)
    return 0


cdef inline bint overridden(env, dict state, str name, original) except -1:
    # Whether the class, or this one instance, has replaced a method.
    if _PyType_Lookup(type(env), name) != <PyObject *>original:
        return True
    return name in (state if len(state) else <dict?>env.__dict__)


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
