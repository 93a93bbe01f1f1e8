"""One file per baseline, found by name.

A baseline declares `fit(data, options, predictor, seed) -> Fitted`, and `Options` if it has any. One that sets
`ORACLE = True` is handed the view of x that is free of the shortcut, and is labelled so. One that sets
`STACKS = True` lets its seeds train as one model, on the terms that `nn.train.train` states.
"""

from types import ModuleType

from causalrep.core.plugins import find_module


def find(name: object, where: str = "baseline") -> ModuleType:
    return find_module(__name__, name, where)
