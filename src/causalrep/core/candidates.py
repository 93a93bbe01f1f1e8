"""What a proposer offers as a possible shortcut. Discovery then judges it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from causalrep.core.comparing import Compared
from causalrep.core.dataset import Array, Dataset
from causalrep.core.files import read_arrays, read_json, write_arrays, write_json
from causalrep.core.shortcut import LinearMap, Shortcut, ShortcutKind
from causalrep.core.states import state_patterns
from causalrep.core.stored import Stored, load_model, save_model

MOST_ROWS = 5000


@dataclass(frozen=True)
class Candidate:
    """A factor of x that may be a shortcut.

    Parameters
    ----------
    kind : {"directions", "states"}
        Whether the factor is some quantities, or one of a few states.
    reader : Stored or None
        Its `transform(x)` gives the quantities, or a logit for each state, as (n, k). Only
        states may have none, and are then removed by weighting the rows alone.
    patterns : array of shape (inputs, any)
        How x moves when the factor does. "x without it" is blind to any such move.
    states : array of shape (n,), optional
        Each training row's state, if it is known better than `reader` can tell from x alone.
    dimensions : int, default=0
        How many numbers were fitted to make the domains differ. The test allows for them.
    tries : int, default=1
        Among how many guesses the domains picked this one. The test allows for that too.
    is_overfitted : bool, default=False
        Whether a network was fitted to the domains, so that only validation rows can test it.

    Examples
    --------
    >>> difference = Candidate.along(np.array([[1.0], [-1.0]]))
    >>> difference.reader.transform(np.array([[3.0, 1.0]]))
    array([[2.]], dtype=float32)
    """

    kind: ShortcutKind
    reader: Stored | None
    patterns: Array
    states: Array = field(default_factory=lambda: np.empty(0, np.int64))
    dimensions: int = 0
    tries: int = 1
    is_overfitted: bool = False

    @classmethod
    def along(cls, patterns: Array) -> Self:
        """Return the candidate that is x's coordinates along these patterns, (inputs, k)."""
        return cls("directions", LinearMap.of(patterns), patterns)

    @classmethod
    def of_states(cls, states: Array, data: Dataset, reader: Stored | None = None) -> Self:
        """Return the candidate whose state is known, as a number from 0, in each training row."""
        rows = Compared.of(data, MOST_ROWS, seed=0)
        return cls("states", reader, state_patterns(states[rows.index], rows), states)

    def values(self, rows: Compared) -> Array:
        """Return the quantities in these rows, or each state's chance."""
        if self.reader is None:
            return np.eye(self.states.max() + 1)[self.states[rows.index]]
        return Shortcut(self.kind, self.reader).values(rows.data.x)

    def save(self, folder: Path) -> None:
        if self.reader is not None:
            save_model(self.reader, folder / "reader")
        write_arrays(folder / "arrays.npz", {"patterns": self.patterns, "states": self.states})
        names = ("kind", "dimensions", "tries", "is_overfitted")
        write_json(folder / "candidate.json", {name: getattr(self, name) for name in names})

    @classmethod
    def load(cls, folder: Path) -> Self:
        fields = read_json(folder / "candidate.json") | read_arrays(folder / "arrays.npz")
        reader = load_model(folder / "reader") if (folder / "reader").exists() else None
        return cls(reader=reader, **fields)
