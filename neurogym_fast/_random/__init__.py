"""Random numbers: NumPy's stream for single envs, and a stream keyed by position for batches."""
