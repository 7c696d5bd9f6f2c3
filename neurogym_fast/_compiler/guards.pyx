# cython: auto_pickle=False
"""Quick detection of changes to containers, from one batch to the next.

A container of a kind that is not known here always counts as changed.
"""

cimport cython
cimport numpy as cnp
from cpython.dict cimport PyDict_Next
from cpython.function cimport PyFunction_Check
from cpython.object cimport PyObject, PyObject_GenericGetAttr, PyObject_TypeCheck, PyTypeObject
from libc.string cimport memcmp

from neurogym_fast._base.attributes cimport CLASS_VERSION

from collections import OrderedDict, deque
from types import CellType

from neurogym_fast._random.outside import ORIGINALS

cnp.import_array()

cdef extern from "Python.h":
    PyObject *PyFunction_GET_CODE(object function)
    PyObject *PyFunction_GET_DEFAULTS(object function)
    PyObject *PyFunction_GET_KW_DEFAULTS(object function)

cdef object ABSENT = object()
cdef object ORDERED = OrderedDict  # its order is not that of the dict beneath it


cdef object snapshot_of(container):
    """Return what a container holds, or None if that cannot be told."""
    if isinstance(container, dict):
        items = (ORDERED if isinstance(container, ORDERED) else dict).items(container)
        return tuple([part for item in items for part in item])
    if isinstance(container, cnp.ndarray):
        return container.copy(order="C")
    if type(container) is CellType:
        try:
            return (container.cell_contents,)
        except ValueError:
            return ()
    return tuple(container) if isinstance(container, (list, set, deque)) else None


cdef inline bint is_in_order(container) noexcept:
    """Whether this is a dict that keeps all its contents in the usual way."""
    return type(container) is dict or (
        isinstance(container, dict) and not PyObject_TypeCheck(container, <PyTypeObject *>ORDERED)
    )


cdef bint is_unchanged(container, before) except -1:
    cdef Py_ssize_t i = 0, position = 0
    cdef PyObject *key
    cdef PyObject *value
    if before is None:
        return False
    if is_in_order(container):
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


cdef object original(value):
    """While trials run, a global generator has a stand-in. That is no change."""
    return ORIGINALS.get(id(value), value)


cdef object namespace_of(cls):
    """The dict behind a class's `__dict__`, which is quicker to read. Built-in classes may not show it."""
    cdef PyObject *found = (<PyTypeObject *>cls).tp_dict
    return cls.__dict__ if found == NULL else <object>found


@cython.final
cdef class Names:
    """Some names in one dict or class, with the objects that they stand for."""

    cdef object owner, namespace
    cdef object bases  # of a class, all of them
    cdef dict values
    cdef unsigned int version  # of a class, when the names were last found unchanged

    def __cinit__(self, owner):
        self.owner, self.values = owner, {}
        self.namespace = namespace_of(owner) if isinstance(owner, type) else owner
        self.bases = owner.__mro__ if isinstance(owner, type) else None

    cdef object now(self, name):
        if type(self.namespace) is dict:
            return (<dict>self.namespace).get(name, ABSENT)
        return self.namespace.get(name, ABSENT)

    cdef bint has_changed(self) except -1:
        cdef unsigned int version = 0 if self.bases is None else CLASS_VERSION(self.owner)
        if version == self.version != 0:
            return False
        if self.bases is not None and self.owner.__mro__ is not self.bases:
            return True
        for name, before in self.values.items():
            if self.now(name) is not before and original(self.now(name)) is not before:
                return True
        self.version = version
        return False


@cython.final
cdef class Definition:
    """A function, with its code and its defaults. Reloading a module in a notebook replaces them."""

    cdef object function, code, defaults, keyword_defaults

    def __cinit__(self, function):
        if not PyFunction_Check(function):
            raise TypeError(f"{function!r} is not a Python function.")
        self.function, self.code, self.defaults = function, function.__code__, function.__defaults__
        self.keyword_defaults = function.__kwdefaults__

    cdef bint has_changed(self) except -1:
        return (
            PyFunction_GET_CODE(self.function) != <PyObject *>self.code
            or not is_at(PyFunction_GET_DEFAULTS(self.function), self.defaults)
            or not is_at(PyFunction_GET_KW_DEFAULTS(self.function), self.keyword_defaults)
        )


cdef inline bint is_at(PyObject *found, value) noexcept:
    return value is None if found == NULL else found == <PyObject *>value


cdef inline bint is_number(value) noexcept:
    return type(value) is int or type(value) is float


cdef object field_of(owner, name):
    try:
        return PyObject_GenericGetAttr(owner, name)
    except AttributeError:
        return ABSENT


@cython.final
cdef class Contents:
    """A container, with what it held."""

    cdef object container, before, label

    cdef inline bint has_changed(self) except -1:
        return not is_unchanged(self.container, self.before)


cdef class Guards:
    """Remembers which objects some containers hold, and the bytes of some arrays."""

    cdef dict containers, owners  # by id
    cdef list all_contents, all_names  # their values, which are quicker to go through
    cdef list definitions
    cdef dict fields  # (owner, name, value), by the owner's id and the name

    def __cinit__(self):
        self.containers, self.owners, self.all_contents, self.all_names = {}, {}, [], []
        self.definitions, self.fields = [], {}

    def add(self, container, label=None):
        """Guard a dict, list, set, deque, cell, array or class, but not what is inside its items."""
        cdef Contents contents
        if isinstance(container, type):
            self.add_entry(container, "__module__")  # and with it the bases
            container = namespace_of(container)
        if id(container) not in self.containers and not isinstance(container, (tuple, frozenset)):
            contents = Contents.__new__(Contents)
            contents.container, contents.before, contents.label = container, snapshot_of(container), label
            self.containers[id(container)] = contents
            self.all_contents.append(contents)

    def add_entry(self, owner, name):
        """Guard one name in a dict or a class."""
        cdef Names names = self.owners.get(id(owner))
        if names is None:
            names = self.owners[id(owner)] = Names(owner)
            self.all_names.append(names)
        if name not in names.values:
            names.values[name], names.version = original(names.now(name)), 0

    def add_field(self, owner, name):
        """Guard an attribute that is kept outside `__dict__`, such as `__class__` or `__dict__` itself."""
        self.fields.setdefault((id(owner), name), (owner, name, field_of(owner, name)))

    def add_function(self, function):
        self.definitions.append(Definition(function))

    def has_changed(self):
        for definition in self.definitions:
            if (<Definition>definition).has_changed():
                return True
        if self.fields:
            for owner, name, value in self.fields.values():
                if field_of(owner, name) is not value:
                    return True
        for names in self.all_names:
            if (<Names>names).has_changed():
                return True
        for contents in self.all_contents:
            if (<Contents>contents).has_changed():
                return True
        return False

    def changes(self):
        """Return (label, container, earlier contents) for each container that has changed."""
        cdef Contents contents
        found = []
        for contents in self.all_contents:
            if contents.has_changed():
                before = contents.before
                if isinstance(contents.container, dict):
                    before = dict(zip(before[::2], before[1::2]))
                found.append((contents.label, contents.container, before))
        return found

    def take_numbers(self, ignored):
        """If only numbers in dicts have changed, renew those and return each (path, number). Else None.

        Labels must be paths. In a dict whose path has one part, the keys in `ignored` are left out.
        """
        cdef Contents contents
        cdef tuple now, before
        cdef Py_ssize_t i
        cdef list found = [], changed = []
        for contents in self.all_contents:
            if not contents.has_changed():
                continue
            if type(contents.container) is not dict:
                return None
            now, before = snapshot_of(contents.container), contents.before
            if len(now) != len(before):
                return None
            for i in range(len(now)):
                if now[i] is before[i]:
                    continue
                if i % 2 == 0 or not (is_number(now[i]) and is_number(before[i])):
                    return None
                if type(now[i]) is not type(before[i]) or now[i] != before[i]:
                    if len(contents.label) > 1 or now[i - 1] not in ignored:
                        found.append((contents.label + (now[i - 1],), now[i]))
            changed.append((contents, now))
        for contents, now in changed:
            contents.before = now
        return found

    def renew(self, container):
        """Take the present contents of a guarded container as the ones to compare with."""
        cdef Contents contents = self.containers[id(container)]
        contents.before = snapshot_of(container)
