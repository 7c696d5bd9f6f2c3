"""The front end: decodes the bytecode of each CPython, and interprets the result for the tracer."""
