"""A user's own table, embeddings or images. Any of their domains can be a test domain."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ConfigDict, Field

from causalrep.core.config import Fraction, Settings
from causalrep.core.errors import DataError
from causalrep.core.names import natural
from causalrep.data.benchmark import Benchmark
from causalrep.data.embeddings import EmbeddingOptions, read_embeddings
from causalrep.data.images.files import site_of
from causalrep.data.images.store import (
    card_fields,
    image_warnings,
    read_index,
    rows_name,
    stored_task,
)
from causalrep.data.overview import Overview, describe
from causalrep.data.own import split_domains, split_rows, split_task
from causalrep.data.tables.options import TableOptions
from causalrep.data.tables.reading import read_task
from causalrep.data.task import Task


class OwnOptions(Settings):
    """`test` names the test domains. With none, each domain is the test domain in turn.

    The pipeline sets `left_out`, to the one of them that `leave_one_out` took from training.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)

    test: list[str] = Field(default=[])
    holdout: Fraction = 0.1
    left_out: str = ""


class Table:
    """A table, or a folder with one table per domain."""

    class Options(TableOptions, OwnOptions):
        pass

    @staticmethod
    def read(options: Any, path: Path) -> Task:
        return read_task(path, options, options.test)

    @classmethod
    def domains(cls, options: OwnOptions, path: Path) -> list[str]:
        return cls.read(options, path).domains

    @classmethod
    def overview(cls, options: OwnOptions, path: Path) -> Overview:
        task = cls.read(options, path)
        _, test = split_domains(task.domains, options.test)
        return describe(task, test)

    @classmethod
    def build(cls, options: OwnOptions, seed: int, path: Path) -> Benchmark:
        task = cls.read(options, path)
        _, test = split_domains(task.domains, options.test)
        # The draw with every training domain has been screened. Fewer may not be refused anew.
        return split_task(task, test, options.holdout, seed, not options.left_out, options.left_out)


class Embeddings(Table):
    """Embeddings that were computed elsewhere: an .npz file of `x`, `y` and `domain`."""

    class Options(EmbeddingOptions, OwnOptions):
        pass

    @staticmethod
    def read(options: Any, path: Path) -> Task:
        return read_embeddings(path, options, options.test)


class Images:
    """Any set of images, as the features stage stored it: a backbone's features, or pixels."""

    Options = OwnOptions

    @staticmethod
    def domains(options: OwnOptions, folder: Path) -> list[str]:
        """List the domains that are tested in turn. None is if images were set aside."""
        names = sorted(set(read_index(folder).domains), key=natural)
        return names if all(site_of(name) == name for name in names) else [""]

    @staticmethod
    def overview(options: OwnOptions, folder: Path) -> Overview:
        task = stored_task(read_index(folder))
        _, test = split_domains(task.domains, options.test)
        return describe(task, test, "images")

    @staticmethod
    def build(options: OwnOptions, seed: int, folder: Path) -> Benchmark:
        index = read_index(folder)
        task = stored_task(index)
        if len(task.classes) == 1:
            raise DataError(
                f"Every image is of one class, '{task.classes[0]}', so there is nothing to predict."
            )
        trained, test = split_domains(task.domains, options.test)
        task = replace(task, reading=card_fields(index, trained))
        numbered = split_rows(task, test, options.holdout, seed, options.left_out)
        warnings = numbered.warnings + image_warnings(index, trained)
        path = folder / rows_name(index.version(trained))
        x = np.load(path, mmap_mode="r")
        if x.ndim == 4:  # Pixels stay on disk, and are read a batch at a time.
            return replace(numbered, pixels=path, warnings=warnings)
        benchmark = numbered.with_x(lambda rows: np.array(x[rows[:, 0]]))
        return replace(benchmark, warnings=warnings, features=True)
