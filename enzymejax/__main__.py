"""`python -m enzymejax` is the `enzymejax` command."""

import sys

from enzymejax.cli import main

if __name__ == "__main__":
    sys.exit(main())
