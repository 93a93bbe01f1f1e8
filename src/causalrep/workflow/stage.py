"""The entry point of every stage script."""

import sys
from collections.abc import Callable
from pathlib import Path

from causalrep.core.errors import CausalrepError


def run_stage(main: Callable[..., None]) -> None:
    """Call `main` with the script's arguments. Bad input ends in a message and status 2."""
    try:
        main(*sys.argv[1:])
    except (CausalrepError, OSError) as error:
        print(f"Error in {' '.join([Path(sys.argv[0]).stem, *sys.argv[1:]])}: {error}", file=sys.stderr)
        sys.exit(2)
