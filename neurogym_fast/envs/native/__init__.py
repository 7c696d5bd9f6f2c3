"""The tasks that are registered under their class name."""
