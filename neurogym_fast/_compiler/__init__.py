"""The compiler: from a task's bytecode to a program for the runtime. It knows no task."""
