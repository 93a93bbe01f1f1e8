"""Encoding a data frame, and the warnings of its columns."""

import numpy as np
import pandas as pd
import pytest

from causalrep.core.errors import DataError
from causalrep.data.tables import options as limits
from causalrep.data.tables.options import FileOptions, TableOptions
from causalrep.data.tables.reading import Table, read_task
from causalrep.data.tables.schema import Schema


def test_each_kind_of_column_becomes_its_numbers():
    frame = pd.DataFrame(
        {
            "n": pd.array([1, None, 5, 2], "Int64"),
            "c": ["a", "Ａ ", "b", "b"],
            "d": pd.to_datetime(["2000-01-02"] * 4),
            "t": ["Y", "yes", "1", "N"],
            "b": pd.array([True, False, None, True], "boolean"),
        }
    )
    new = Schema.of(pd.concat([frame] * 5)).read(
        frame[:2].assign(c=["B", "never seen"], n=[9.0, None]), list(frame)
    )
    assert new.x.tolist() == [[9, 0, 0, 1, 1, 6, 1, 1, 0], [2, 1, 0, 0, 1, 6, 1, 0, 0]]
    assert new.outside == ["n", "c"]


def test_an_early_models_categories_are_matched_by_letter_case_alone(tmp_path):
    parts = ["#null!", "3", "3.0", "home", "ｈｏｍｅ", "(Missing)"]
    schema = Schema(fields=[{"name": "c", "kind": "category", "parts": parts, "seen": parts[:-1]}])
    frame = pd.DataFrame({"c": ["#NULL!", "3", "3.0", "Home", "Ｈｏｍｅ", "?"], "other": 1})
    assert schema.read(frame, ["c"]).x.tolist() == np.diag([1, 1, 1, 1, 1, 0]).tolist()
    frame.to_csv(tmp_path / "t.csv", index=False)
    read, _ = Table(tmp_path / "t.csv", FileOptions(), ["c"]).inputs(schema, ["c"], FileOptions())
    assert schema.read(read, ["c"]).x.tolist() == np.eye(6).tolist()


def test_every_category_of_training_counts_as_seen():
    frame = pd.DataFrame({"c": [f"c{number}" for number in range(1500)] * 5})
    outside = Schema.of(frame).read(pd.concat([frame, pd.DataFrame({"c": ["new"]})]), ["c"]).outside
    assert outside == [""] * 7500 + ["c"]


def test_an_id_and_an_empty_column_are_unused_and_the_ids_are_not_stored():
    schema = Schema.of(pd.DataFrame({"id": ["ann", "bob"], "none": np.nan, "v": [1, 2]}))
    assert schema.unused == {"id": "few rows share any value", "none": "empty"}
    assert "ann" not in schema.model_dump_json()


def test_small_differences_on_a_large_number_survive_and_plain_numbers_are_unchanged():
    seconds = np.random.default_rng(100).uniform(0, 60, 200)
    frame = pd.DataFrame({"stamp": 1.7e9 + seconds, "seconds": seconds})
    frame["date"] = pd.to_datetime(frame.stamp, unit="s")
    x = Schema.of(frame).encode(frame)
    assert x[:, 0] == pytest.approx(seconds - np.median(seconds), abs=1)
    assert np.diff(x[:, 0]) == pytest.approx(np.diff(seconds), abs=1e-4)
    assert np.diff(x[:, 2]) * 86_400 == pytest.approx(np.diff(seconds), abs=1e-3)
    assert x[:, 1].tolist() == seconds.astype(np.float32).tolist()


def test_text_in_new_rows_is_read_with_the_training_files_conventions():
    frame = pd.DataFrame(
        {
            "n": [1.5, 1200, np.nan, np.nan],
            "d": pd.to_datetime(["2024-01-13", "2024-02-01", None, None]),
            "c": ["a", "a", None, None],
        }
    )
    text = pd.DataFrame(
        {
            "n": ["1,5", "1.200", "#N/A", "-9"],
            "d": ["01/13/2024", "02/01/2024", "NA", "-9"],
            "c": ["a", "A", "?", "-9"],
        }
    )
    schema = Schema.of(frame)
    conventions = FileOptions(decimal="comma", day_first=False, missing=-9)
    for rows in (slice(None), slice(1, 2)):
        x = schema.read(text[rows], list(frame), conventions).x
        assert x.tolist() == schema.encode(frame[rows]).tolist()


def test_an_unreadable_column_is_refused_only_if_it_is_needed():
    schema = Schema.of(pd.DataFrame({"a": [1, 3] * 3, "b": [5] * 6}))
    new = pd.DataFrame({"a": [1], "b": ["soon"]})
    assert schema.read(new, ["a"]).x.tolist() == [[1, 5]]
    with pytest.raises(DataError, match="'b' has 'soon' in row 0"):
        schema.read(new, ["a", "b"])
    with pytest.raises(DataError, match="should hold finite numbers"):
        schema.read(new.assign(a=np.inf), ["a"])


def test_a_needed_column_that_is_missing_far_more_often_is_warned_of():
    frame = pd.DataFrame({"full": range(100), "gaps": [1, 2, 3, None] * 25, "c": "a"})
    schema = Schema.of(frame)
    for rows in (frame, frame[3:4]):
        assert schema.read(rows, list(frame)).warnings == []
    (warning,) = schema.read(frame.assign(full=np.nan, gaps=np.nan), list(frame)).warnings
    assert "'full' in 100% of these rows (0% in training), 'gaps' in 100%" in warning
    assert schema.read(frame.assign(full=np.nan), ["gaps", "c"]).warnings == []


def test_a_blank_row_is_warned_of_and_lies_outside_the_support():
    frame = pd.DataFrame({"a": range(50), "c": "x"})
    new = Schema.of(frame).read(frame.drop(7).reindex(frame.index), list(frame))
    assert new.outside[6:9] == ["", "a; c", ""]
    assert "1 rows, from row 7, are empty in every column" in new.warnings[0]


def test_too_many_cells_once_categories_are_spread_out_are_counted_truly(monkeypatch):
    monkeypatch.setitem(limits.LIMITS, "cells with its categories spread out", 44)
    with pytest.raises(DataError, match=r"has 45 cells .* the limit is 44"):
        Schema.of(pd.DataFrame({"c": list("abc" * 5)}))


def test_real_files_read_as_their_publishers_describe_them(shared):
    air = read_task(
        shared("tables/air-quality/AirQualityUCI.csv"),
        TableOptions(target="CO(GT)", domain="Date", missing=-200),
    )
    assert air.inputs.shape == (7674, 13)
    assert air.inputs.iloc[0][["Time", "C6H6(GT)", "AH"]].tolist() == pytest.approx(
        [18, 11.9, 0.7578]
    )
