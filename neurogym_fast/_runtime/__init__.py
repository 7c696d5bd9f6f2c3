"""The runtime: runs compiled programs without the GIL. It knows no task."""
