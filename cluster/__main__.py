"""`python -m similar_regions.cluster`, for a checkout that is not installed."""

import sys

from .command import main

if __name__ == "__main__":
    sys.exit(main())
