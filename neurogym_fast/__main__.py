"""`python -m neurogym_fast`, which is the `neurogym-fast` command."""

import sys

from neurogym_fast._cli import main

if __name__ == "__main__":
    sys.exit(main())
