"""`python -m causalrep`."""

from causalrep.cli import main

if __name__ == "__main__":
    main()
