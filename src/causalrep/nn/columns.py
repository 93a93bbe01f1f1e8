"""A table's columns as its latents."""

from torch import Tensor

from causalrep.nn.store import Storable


class Columns(Storable):
    def encode(self, x: Tensor, y: Tensor | None = None, domain: Tensor | None = None) -> Tensor:
        return x
