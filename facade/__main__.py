"""`python -m facade script.py` runs a PyTorch script on facade."""

import sys

from facade.runner.launch import main

if __name__ == "__main__":
    main(sys.argv[1:])
