"""Reads the bytecode of each CPython, and interprets it on behalf of the tracer."""
