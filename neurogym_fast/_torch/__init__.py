"""The parts of `neurogym_fast.torch`."""
