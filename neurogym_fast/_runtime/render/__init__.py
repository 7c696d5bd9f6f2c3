"""Turns the writes of an evaluated trial into the rows of a batch."""
