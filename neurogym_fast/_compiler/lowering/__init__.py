"""Turns a finished trace into the records of the IR."""
