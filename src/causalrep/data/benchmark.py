"""What a data source builds."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from causalrep.core.dataset import Array, Column


@dataclass(frozen=True)
class Sample:
    """Rows of one domain. z holds the true latents, and `oracle` a view of x that is free of the shortcut."""

    x: Array
    y: Array
    z: Array | None = None
    oracle: Array | None = None


@dataclass(frozen=True)
class Benchmark:
    """Samples by domain name.

    `train` is all that a method sees. `holdout` has further rows of the same domains, and `test` the unseen
    domains; both are for evaluation. `content` counts the leading columns of z that are content, the rest being
    style; it is None if z has no blocks. `mixing` maps z to x, for the energy plots. With `pixels`, x holds
    the numbers of that file's rows. `columns` describes x if it comes from a table.
    """

    train: dict[str, Sample]
    holdout: dict[str, Sample]
    test: dict[str, Sample]
    classes: tuple[str, ...] = ()
    content: int | None = None
    mixing: Callable[[Array], Array] | None = field(default=None, repr=False)
    pixels: Path | None = None
    columns: tuple[Column, ...] = ()
    warnings: list[str] = field(default_factory=list)

    def with_x(self, change: Callable[[Array], Array]) -> "Benchmark":
        """The same rows, with every sample's x changed."""
        train, holdout, test = (
            {name: replace(sample, x=change(sample.x)) for name, sample in part.items()}
            for part in (self.train, self.holdout, self.test)
        )
        return replace(self, train=train, holdout=holdout, test=test)
