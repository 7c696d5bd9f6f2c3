"""Private copies of a task: the paths of the things in them, and ways to compare them."""
