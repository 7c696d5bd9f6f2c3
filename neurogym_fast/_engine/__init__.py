"""The compiled engine. It knows no task."""
