"""The parts of `neurogym_fast.jax`."""
