"""The spellings of NeuroGym before 2.1.1, which most published code uses, and our own older pickles."""
