import sys

from ssl_siamese.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
