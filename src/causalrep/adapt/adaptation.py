"""What a model's card holds of an adaptation to one site."""

import numpy as np
from pydantic import BaseModel

from causalrep.adapt.adjustment import Adjustment
from causalrep.adapt.rows import Rows
from causalrep.core.dataset import Array

FEWEST_WATCHED_ROWS = 20
LINK_MARGIN = 0.15  # In correlation, beyond chance.


class Adaptation(BaseModel):
    """What was changed for one site, why, and on what assumptions. Print it to read that.

    Attributes
    ----------
    rows, labels : int
        How many rows of the site were given, and how many of them had a label.
    changes : list of str
        Any of "prevalence", "shortcut", "offset" and "slope". Empty if the model is as it was.
    account : list of str
        The same in sentences, with the evidence and the assumptions.

    Examples
    --------
    >>> print(Adaptation(rows=3, labels=0, account=["Too few rows."]))
    Too few rows.
    """

    rows: int
    labels: int
    changes: list[str] = []
    account: list[str] = []
    # A row gets `with_shortcut` if the shortcut's values that are `read` lie from `low` to `high`.
    # With a gap, or a value that the site never showed, it gets the `plain` change.
    plain: Adjustment | None = None
    with_shortcut: Adjustment | None = None
    read: list[int] = []
    low: list[float] = []
    high: list[float] = []
    link: float = 0.0

    def __str__(self) -> str:
        return "\n".join(self.account)

    def has_usual_shortcut(self, rows: Rows) -> Array:
        """Mark the rows whose shortcut has no gap, and lies in the site's range."""
        values = rows.shortcut[:, self.read]
        return np.all((values >= self.low) & (values <= self.high), axis=1)

    def reads_shortcut(self, rows: Rows) -> Array:
        """Mark the rows whose shortcut is used."""
        return self.has_usual_shortcut(rows) & (self.with_shortcut is not None)

    def apply(self, rows: Rows) -> Array:
        """Return the adapted outputs."""
        outputs = self.plain.apply(rows.without_shortcut()) if self.plain else rows.outputs.copy()
        if self.with_shortcut:
            known = self.reads_shortcut(rows)
            outputs[known] = self.with_shortcut.apply(rows.take(known).reading(self.read))
        return outputs

    def expected_errors(self, rows: Rows, otherwise: float) -> Array:
        """Return the root mean squared error to expect of each row of a quantity."""
        plain, with_shortcut = (
            (each and each.error) or otherwise for each in (self.plain, self.with_shortcut)
        )
        return np.where(self.reads_shortcut(rows), with_shortcut, plain)

    def link_in(self, rows: Rows) -> float:
        """Return the correlation of the model's own outputs with what the shortcut adds to them."""
        assert self.with_shortcut
        rows = rows.take(self.reads_shortcut(rows)).reading(self.read)
        added = rows.shortcut @ np.array(self.with_shortcut.weights)
        own, added = (each - each.mean(0) for each in (rows.centred_outputs, added))
        return float(np.vdot(own, added) / (np.linalg.norm(own) * np.linalg.norm(added) or 1.0))

    def warnings(self, rows: Rows) -> list[str]:
        """Warn of rows that lack the shortcut, or in which it does not behave as at the site."""
        if self.with_shortcut is None:
            return []
        count = int(self.reads_shortcut(rows).sum())
        if count < len(rows) / 2:
            return [
                f"This model was adapted to use the shortcut, but {len(rows) - count:,} rows lack "
                "it, or have values that its site did not. They are predicted without it."
            ]
        if count < FEWEST_WATCHED_ROWS:
            return []
        link = self.link_in(rows)
        if abs(link - self.link) <= LINK_MARGIN + 3 * np.sqrt(1 / count + 1 / self.rows):
            return []
        return [
            "This model leans on the shortcut as it was at the site that it was adapted to, and "
            f"these rows differ: its correlation with the stable prediction is {link:.2f}, and was "
            f"{self.link:.2f}. Adapt the model to them, or use the unadapted one."
        ]
