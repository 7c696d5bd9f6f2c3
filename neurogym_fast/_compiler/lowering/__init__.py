"""From a finished trace to the IR (`paths.py`), and from the IR to the runtime's code (`emit.py`)."""
