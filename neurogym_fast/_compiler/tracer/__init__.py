"""The tracer: reads one path through `new_trial` and turns it into instructions for the runtime.

It interprets the task's bytecode for one real trial. A value that depends on a draw is a `Sym`, which
has both this trial's value, computed by Python and NumPy themselves, and a recipe for any other trial's.
Where Python needs one definite value, the trace notes a branch and goes on with this trial's. Nothing
runs unless it is known to have no side effect, and nothing is written to the task.
"""
