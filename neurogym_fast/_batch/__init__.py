"""The batch path: the per-trial loop, and the planner that replaces it where it can. It knows no task."""
