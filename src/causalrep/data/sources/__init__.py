"""One file per data set, found by name.

A source declares `Options`, and `build(options, seed) -> Benchmark`. One that needs a download names it in
`DOWNLOAD`, and its `build` takes that download's folder as a third argument. One whose `Options` are
`OwnOptions` takes the study's `input` there, and lists its domains with `domains(options, input)`.
"""

from types import ModuleType

from causalrep.core.plugins import find_module


def find(name: object, where: str = "source") -> ModuleType:
    return find_module(__name__, name, where)
