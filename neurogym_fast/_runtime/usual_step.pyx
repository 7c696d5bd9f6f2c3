# cython: auto_pickle=False
"""The whole of a vector env's step in one call. With few envs, Python's share would be most of the time."""

cimport cython
cimport numpy as cnp
from libc.string cimport memcpy

from neurogym_fast._runtime.env_memory cimport Results

from neurogym_fast._runtime import threads

cnp.import_array()


@cython.final
cdef class UsualStep:
    """Steps all envs on the calling thread, with actions like `model`.

    Args:
        program: Has the `plan`, the `state`, and the number of `calls`.
        entries: By the fields in use, what `Results.named` takes for `info`, or None.
        steps_per_age: The calls that count as one in the age of the code.
    """

    cdef object program, plan, state, local, entry
    cdef Results results
    cdef cnp.ndarray model
    cdef dict entries
    cdef long long steps_per_age

    def __cinit__(self, program, entry, Results results not None, cnp.ndarray model not None,
                  dict entries not None, long long steps_per_age):
        self.program, self.plan, self.state, self.local = program, program.plan, program.state, threads.local
        self.entry, self.results, self.model = entry, results, model
        self.entries, self.steps_per_age = entries, steps_per_age

    cdef inline bint takes(self, actions):
        return (
            cnp.PyArray_CheckExact(actions)
            and cnp.PyArray_ISCARRAY_RO(actions)
            and cnp.PyArray_TYPE(actions) == cnp.PyArray_TYPE(self.model)
            and cnp.PyArray_SAMESHAPE(actions, self.model)
        )

    def __call__(self, actions, cnp.ndarray shown not None):
        """Return None if nothing was done, since the actions or the envs are not as usual.

        Otherwise return the five values, with the observations also copied to `shown`. If Python has to
        finish the step, return instead the list of the envs that have stopped.
        """
        if not self.takes(actions) or self.state.common is None or self.plan.guards.has_changed():
            return None
        cdef Results results = self.results
        cdef long long calls = self.program.calls + 1
        self.program.calls = calls
        results.renew()
        stopped = self.local.env_machine.run(
            self.plan.code, self.state, results, self.entry, actions, None, calls // self.steps_per_age, 0,
            results.rows,
        )
        entries = self.entries.get(results.used())
        cdef cnp.ndarray ob = <cnp.ndarray?>results.arrays[0]
        if stopped or entries is None or not (
            ob is not None and cnp.PyArray_ISCARRAY(shown) and cnp.PyArray_ISCARRAY(ob)
            and cnp.PyArray_SAMESHAPE(ob, shown) and cnp.PyArray_TYPE(ob) == cnp.PyArray_TYPE(shown)
        ):
            return stopped
        memcpy(shown.data, ob.data, cnp.PyArray_NBYTES(ob))
        return ob, results.arrays[1], results.arrays[2], results.arrays[3], results.named(entries)
