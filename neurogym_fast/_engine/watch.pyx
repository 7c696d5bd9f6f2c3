# cython: auto_pickle=False
"""Quick detection of changes to containers, from one batch to the next."""

cimport numpy as cnp
from cpython.dict cimport PyDict_Next
from cpython.object cimport PyObject, PyTypeObject
from libc.string cimport memcmp

from types import CellType

cnp.import_array()

cdef object ABSENT = object()


cdef object snapshot_of(container):
    if isinstance(container, dict):
        return tuple([part for item in dict.items(container) for part in item])
    if isinstance(container, cnp.ndarray):
        return container.copy(order="C")
    return (container.cell_contents,) if type(container) is CellType else tuple(container)


cdef bint is_unchanged(container, before) except -1:
    cdef Py_ssize_t i = 0, position = 0
    cdef PyObject *key
    cdef PyObject *value
    if isinstance(container, dict):
        if 2 * dict.__len__(container) != len(<tuple>before):
            return False
        while PyDict_Next(container, &position, &key, &value):
            if key != <PyObject *>(<tuple>before)[i] or value != <PyObject *>(<tuple>before)[i + 1]:
                return False
            i += 2
        return True
    if isinstance(container, cnp.ndarray):
        if not (cnp.PyArray_SAMESHAPE(container, before) and cnp.PyArray_EquivArrTypes(container, before)):
            return False
        if not cnp.PyArray_IS_C_CONTIGUOUS(container):
            return container.tobytes() == before.tobytes()
        return memcmp(cnp.PyArray_DATA(container), cnp.PyArray_DATA(before), cnp.PyArray_NBYTES(before)) == 0
    now = container if type(container) is list else snapshot_of(container)
    if len(now) != len(<tuple>before):
        return False
    for i in range(len(<tuple>before)):
        if now[i] is not (<tuple>before)[i]:
            return False
    return True


cdef object namespace_of(cls):
    """The dict behind a class's `__dict__`, which is quicker to read. Built-in classes may not show it."""
    cdef PyObject *found = (<PyTypeObject *>cls).tp_dict
    return cls.__dict__ if found == NULL else <object>found


cdef class Watch:
    """Remembers which objects some containers hold, and the bytes of some arrays."""

    cdef dict containers, entries

    def __cinit__(self):
        self.containers, self.entries = {}, {}

    def add(self, container, label=None):
        """Watch a dict, list, set, cell or array, but not what is inside its items."""
        if id(container) not in self.containers and not isinstance(container, tuple):
            self.containers[id(container)] = container, snapshot_of(container), label

    def add_entry(self, owner, name):
        """Watch one name in a dict or a class."""
        if (id(owner), name) not in self.entries:
            namespace = namespace_of(owner) if isinstance(owner, type) else owner
            self.entries[id(owner), name] = owner, namespace, name, namespace.get(name, ABSENT)

    def has_changed(self):
        for entry in self.entries.values():
            _, namespace, name, before = <tuple>entry
            if type(namespace) is dict:
                now = (<dict>namespace).get(name, ABSENT)
            else:
                now = namespace.get(name, ABSENT)
            if now is not before:
                return True
        return bool(self.containers and self.changes())

    def changes(self):
        """Return (label, container, earlier contents) for each container that has changed."""
        found = []
        for entry in self.containers.values():
            container, before, label = <tuple>entry
            if not is_unchanged(container, before):
                if isinstance(container, dict):
                    before = dict(zip(before[::2], before[1::2]))
                found.append((label, container, before))
        return found

    def renew(self, container):
        """Take the present contents of a watched container as the ones to compare with."""
        self.add(container, self.containers.pop(id(container))[2])
