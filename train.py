"""`python train.py ...` is `minilrp train ...`."""

import sys

from minilrp.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
