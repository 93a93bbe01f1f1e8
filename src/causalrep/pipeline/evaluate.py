"""Score a study, and write its metrics, its plots, and the details that the report draws."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalrep.core.config import parse
from causalrep.core.dataset import Array
from causalrep.core.errors import CausalrepError
from causalrep.core.files import atomic, read_json, write_json, write_text
from causalrep.core.shortcut import Shortcut
from causalrep.core.stored import load_model
from causalrep.data.images.listed import list_entry
from causalrep.data.images.store import FeatureSettings, read_index, rows_name
from causalrep.data.storage import load_training, read_reading
from causalrep.evaluate.metrics import join_folds, summarise
from causalrep.evaluate.shortcut_check import SENTENCE
from causalrep.methods import AUTO
from causalrep.pipeline.adapt import score_adapted
from causalrep.pipeline.scoring import Scored, import_classes, score_draw
from causalrep.pipeline.study import Draw, Run, Study, read_params
from causalrep.workflow.shortcut_view import ShortcutView, photos_of, view_shortcut
from causalrep.workflow.workers import map_runs

Rows = dict[str, list[Scored]]


def run(name: str) -> None:
    study = Study.named(name)
    score = partial(_score, study)
    draws = map_runs(score, study.draws, f"{name} evaluation", study.workers(), is_brief=True)
    _write_results(study, [scored for draw in draws for scored in draw])


def _score(study: Study, draw: Draw) -> list[Scored]:
    return score_draw(study, draw) + score_adapted(study, draw)


def _write_results(study: Study, results: Sequence[Scored]) -> None:
    results = _by_seed(results)
    rows: Rows = defaultdict(list)
    for scored in results:
        rows[scored.row].append(scored)
    metrics = {name: _metrics(seeds, results) for name, seeds in rows.items()}
    with atomic(study.folder("plots") / "curves") as folder:
        folder.mkdir()
        _write_curves(rows, folder)
    _write_csv(study.folder("plots") / "domains.csv", _domain_scores(metrics))
    data_warnings = [read_reading(study.built(draw))["warnings"] for draw in study.draws]
    details = {
        "sweep": study.runs.changes,
        "warnings": list(dict.fromkeys(text for texts in data_warnings for text in texts)),
        "rows": {name: _details(seeds) for name, seeds in rows.items()},
    }
    runs = {name: [scored.run for scored in seeds] for name, seeds in rows.items()}
    if views := _shortcut_views(study, runs):
        details["shortcuts"] = views
    if (overview := study.folder("built") / "overview.json").exists():
        details["overview"] = read_json(overview)
    write_json(Path("data/details", study.entry.suite, f"{study.name}.json"), details)
    write_json(study.metrics_file, metrics)
    write_json(Path("headlines", f"{study.name}.json"), _headline(metrics))


def _by_seed(results: Sequence[Scored]) -> list[Scored]:
    """Join the runs of a seed that each tested on another domain, with the first's pictures."""
    groups = defaultdict(list)
    for scored in results:
        groups[scored.row, scored.run.seed].append(scored)
    return [
        replace(
            folds[0],
            scores=join_folds([fold.scores for fold in folds]),
            warnings=[text for fold in folds for text in fold.warnings],
            settings=[override for fold in folds for override in fold.settings],
        )
        for folds in groups.values()
    ]


def _metrics(seeds: list[Scored], results: Sequence[Scored]) -> dict[str, Any]:
    first = seeds[0]
    erm = [
        other
        for other in results
        if (other.run.method, other.run.point, other.rule) == ("erm", first.run.point, "")
    ]
    reference = None if not erm or erm[0] is first else [other.scores for other in erm]
    return summarise([scored.scores for scored in seeds], first.selection, reference)


def _details(seeds: list[Scored]) -> dict[str, Any]:
    """Return the first seed's pictures, with the warnings, choices and notes of every seed."""
    first = seeds[0]
    return first.details | {
        "method": first.run.method,
        "point": first.run.point,
        "rule": first.rule,
        "seed": first.run.seed,
        "fold": first.run.fold,
        "warnings": Counter(
            text for scored in seeds for text in dict.fromkeys(scored.warnings)
        ).most_common(),
        "settings": [scored.settings for scored in seeds],
        "notes": [scored.notes for scored in seeds],
    }


def _write_curves(rows: Rows, folder: Path) -> None:
    for name, (first, *_) in rows.items():
        for phase, curve in first.curves.items():
            if curve:
                _write_csv(folder / f"{name}.{phase}.csv", curve)


def _main_metric(row: dict[str, Any]) -> str:
    return next(name for name in ("mse", "accuracy", "mcc") if name in row)


def _headline(metrics: dict[str, Any]) -> dict[str, Any]:
    """Return what `dvc metrics` shows: each row's mean score on unseen domains, and its worst."""
    headline = {}
    for name, row in metrics.items():
        metric = _main_metric(row)
        splits = [split for split in ("test", "worst") if split in row[metric]]
        headline[name] = {metric: {split: {"mean": row[metric][split]["mean"]} for split in splits}}
    return headline


def _domain_scores(metrics: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {
            "row": f"{name} · {split}",
            "score": figure["mean"],
            "std": figure["std"],
            "selection": row["selection"],
        }
        for name, row in metrics.items()
        for split, figure in row[_main_metric(row)].items()
    ]


def _write_csv(path: Path, records: list[dict[str, Any]]) -> None:
    write_text(
        path, pd.DataFrame(records).to_csv(index=False, lineterminator="\n", float_format="%.6g")
    )


def _shortcut_views(study: Study, runs: Mapping[str, Sequence[Run]]) -> dict[str, Any]:
    """Describe one removed shortcut for each point of a study, given the runs of each row.

    It is that of `auto`, or else of the first method that removed one, in the first seed that did.
    """
    views = {}
    points = set()
    for row in sorted(runs, key=lambda row: runs[row][0].method != AUTO):
        for run in runs[row]:
            stored = study.folder("models") / run.path / "shortcut"
            if run.point not in points and stored.exists():
                points.add(run.point)
                import_classes(run.method)
                view = _view_of_run(study, run, load_model(stored))
                views[row] = {
                    "seed": run.seed,
                    "outcome": read_json(stored.parent / "fit.json")["notes"].get(SENTENCE, ""),
                    "view": view.model_dump(mode="json"),
                }
    return views


def _view_of_run(study: Study, run: Run, shortcut: Shortcut) -> ShortcutView:
    data = load_training(study.built(run.draw))
    photos = partial(_photos_of_study, study, data.domains) if data.features else None
    reading = read_reading(study.built(run.draw))
    about = {key: reading[key] for key in ("target", "target_offset") if key in reading}
    return view_shortcut(shortcut, data, photos, **about)


def _photos_of_study(study: Study, trained: Collection[str], x: Array) -> list[Array] | None:
    """Return the images behind some features, if the study's input is a store whose files remain.

    The stage need not depend on those files: a change to them reaches it through the features.
    """
    store = Path(study.entry.input)
    entry = read_params().get("features", {}).get(store.name)
    if entry is None:
        return None
    try:
        images = list_entry(parse(FeatureSettings, entry, f"features.{store.name}")).images
        index = read_index(store)
        stored = np.load(store / rows_name(index.version(trained)), mmap_mode="r")
    except (CausalrepError, OSError):
        return None
    return photos_of(index, stored, images, trained, x)
