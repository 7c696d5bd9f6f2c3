"""The drawing behind `utils.plotting` and Monitor. Importing a module here loads matplotlib."""
