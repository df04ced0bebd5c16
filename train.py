"""``python train.py OVERRIDES`` is ``ssl-siamese train OVERRIDES``."""

import sys

from ssl_siamese.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
