"""Keep a stage's finished runs across an interruption."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from causalrep.core.files import files_below, remove, sha256

PACKAGE = Path(__file__).parent.parent


@cache
def code_hash() -> str:
    """Of this package's source, wherever it is installed."""
    return _hash([sha256(path) for path in sorted(PACKAGE.rglob("*.py"))])


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:16]


@contextmanager
def resumable(target: Path, params: Any, inputs: Sequence[Path] = ()) -> Iterator[Path]:
    """Yield a folder that becomes `target` if the block succeeds, and otherwise is yielded again next time.

    DVC deletes a stage's outputs before it runs, so the folder lies beside them. What it holds is dropped if the
    code, the `params` or the `inputs` have changed. Write each piece of work into it atomically.
    """
    home = target.with_name(f".{target.name}.partial")
    folder = home / _hash([code_hash(), params, [sha256(path) for path in files_below(*inputs)]])
    folder.mkdir(parents=True, exist_ok=True)
    for stale in [*(set(home.iterdir()) - {folder}), *folder.rglob("*.partial")]:
        remove(stale)
    yield folder
    remove(target)
    folder.replace(target)
    remove(home)
