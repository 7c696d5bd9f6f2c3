"""Which classes let the engine use the __dict__ of their instances directly."""

from cpython.object cimport Py_TYPE


cdef extern from "Python.h":
    """
    #define VERSION_OF(object) (Py_TYPE(object)->tp_version_tag)
    #define HAS_PLAIN_ACCESS(object) (Py_TYPE(object)->tp_getattro == PyObject_GenericGetAttr \
                                      && Py_TYPE(object)->tp_setattro == PyObject_GenericSetAttr)
    """
    unsigned int VERSION_OF(object instance)
    bint HAS_PLAIN_ACCESS(object instance)


# All attributes that the engine reaches through `get` and `put`.
NAMES = (
    "_default_ob_value", "_duration", "_gt_built", "_has_gt", "_ob_built", "_tmax", "_top", "action_space",
    "dt", "end_ind", "end_t", "gt", "num_tr", "num_tr_exp", "ob", "observation_space", "performance",
    "r_tmax", "rng", "start_ind", "start_t", "t", "t_ind", "timing", "tmax", "trial",
)

cdef enum:
    SLOTS = 256

# CPython gives a class a new version number whenever it, or one of its bases, changes. 0 means none.
cdef unsigned int plain_versions[SLOTS]
cdef dict STAND_IN = {}


cdef bint intercepts(env) except -1:
    cdef PyObject *found
    if not HAS_PLAIN_ACCESS(env):
        return True
    for name in NAMES:
        found = _PyType_Lookup(type(env), name)
        if found != NULL and Py_TYPE(<object>found).tp_descr_set != NULL:
            return True
    return False


cdef dict state_of(env):
    cdef unsigned int version = VERSION_OF(env)
    if version == 0 or plain_versions[version % SLOTS] != version:
        if intercepts(env):
            return STAND_IN
        version = VERSION_OF(env)
        plain_versions[version % SLOTS] = version
    state = PyObject_GenericGetDict(env, NULL)
    return <dict>state if type(state) is dict else STAND_IN
