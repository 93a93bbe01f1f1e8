import io
import zipfile

import numpy as np
import pytest

from causalrep.core.errors import DataError
from causalrep.data.embeddings import EmbeddingOptions, read_embeddings
from causalrep.data.tables.options import LIMITS

CLEAN = {"x": np.arange(8.0).reshape(4, 2), "y": [0, 1, 1, 0], "domain": ["A", "A", "B", "B"]}


@pytest.fixture
def read(tmp_path):
    def save_and_read(**changes):
        arrays = {name: value for name, value in (CLEAN | changes).items() if value is not None}
        np.savez(tmp_path / "rows.npz", **arrays)
        return read_embeddings(tmp_path / "rows.npz", EmbeddingOptions())

    return save_and_read


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"x": None, "X": CLEAN["x"]},
        {"x": np.asfortranarray(CLEAN["x"]).astype(">f2")},
        {"y": np.array([[0], [1], [1], [0]], np.float16)},
        {"y": ["0", "1", "1", "0"]},
        {"domain": [b"A", b"A ", b"B", b"B"]},
        {"names": np.array([{}], object)},
    ],
)
def test_arrays_as_people_save_them_give_the_same_task(read, changes):
    task = read(**changes)
    assert task.inputs.dtype == np.float32
    assert np.array_equal(task.inputs, CLEAN["x"])
    assert (task.y.tolist(), task.domain.tolist()) == (CLEAN["y"], CLEAN["domain"])
    assert task.classes == ("0", "1")


def test_rows_without_a_label_or_a_domain_are_left_out_and_counted(read):
    task = read(y=[0, np.nan, 1, 0], domain=["A", "A", "B", "nan"])
    assert task.inputs[:, 0].tolist() == [0, 4]
    assert task.warnings == ["2 rows lack 'y' or 'domain', and are left out."]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"domain": None}, "no array 'domain', only x, y"),
        ({"domain": np.array(list("AABB"), object)}, "domain holds Python objects"),
        ({"y": np.eye(4)}, r"each of the 4 rows of x, but it is float64 of shape \(4, 4\)"),
        ({"y": [0, 1]}, "each of the 4 rows of x"),
        ({"x": np.zeros((4, 2, 2))}, r"\(rows, features\)"),
        ({"x": np.full((4, 2), "a")}, "should hold numbers"),
        ({"x": [[0], [np.nan], [1e300], [1]]}, r"2 rows of x hold NaN.*x\[1\]"),
        ({"x": np.zeros((4, 8193))}, "8,193 features, and the limit is 8,192"),
    ],
)
def test_arrays_that_are_no_embeddings_are_refused_with_the_cause(read, changes, message):
    with pytest.raises(DataError, match=message):
        read(**changes)


def test_an_array_past_the_size_limit_is_refused(read, monkeypatch):
    monkeypatch.setitem(LIMITS, "bytes when unpacked", 100)
    with pytest.raises(DataError, match="the limit is 100"):
        read()


@pytest.mark.parametrize("fault", ["no archive", "cut short", "a header that lies"])
def test_a_damaged_file_is_refused(read, tmp_path, fault):
    read()
    path = tmp_path / "rows.npz"
    if fault == "a header that lies":
        header = io.BytesIO()
        np.lib.format.write_array_header_1_0(
            header, {"descr": "<f4", "fortran_order": False, "shape": (10**9, 10**6)}
        )
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("x.npy", header.getvalue())
    else:
        path.write_bytes(b"x,y\n" if fault == "no archive" else path.read_bytes()[:300])
    with pytest.raises(DataError, match=r"Cannot read .*numpy\.savez"):
        read_embeddings(path, EmbeddingOptions())


def test_a_further_array_names_whose_each_row_is(tmp_path):
    rows = {"x": np.eye(6), "y": [0, 1] * 3, "domain": [*"AAABB", ""]}
    np.savez(tmp_path / "rows.npz", **rows, patient=[7, 7, 8, 9, 9, 9])
    cluster = read_embeddings(tmp_path / "rows.npz", EmbeddingOptions(group="patient")).cluster
    assert np.unique(cluster, return_inverse=True)[1].tolist() == [0, 0, 1, 2, 2]
