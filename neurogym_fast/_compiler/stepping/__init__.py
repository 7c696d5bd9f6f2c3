"""Compiles a whole env: its `step` and `reset`, through all wrappers, and the trials that they start.

It uses the same tracer as a dataset's plan. The difference is the state, which here holds all that the env
keeps, so that Python can take over at any step.
"""
