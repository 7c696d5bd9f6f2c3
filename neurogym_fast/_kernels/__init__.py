"""Loops in C for noise and rendering, compiled once for each instruction set."""
