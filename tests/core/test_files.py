import errno
import itertools
import os
import signal
import stat
import sys
from pathlib import Path

import numpy as np
import pytest

from causalrep.core.errors import DataError, DivergedError
from causalrep.core.files import (
    atomic,
    contents,
    read_arrays,
    recover,
    write_arrays,
    write_json,
    write_text,
)

OLD = {"a": "old", "b": "old", "stale": "old"}
NEW = {"a": "new", "b": "new", "fresh": "new"}
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs modes, fork and SIGKILL")


def write_folder(path, files, **options):
    with atomic(path, **options) as scratch:
        scratch.mkdir()
        for name, text in files.items():
            (scratch / name).write_text(text)


def read_folder(path):
    return {entry.name: entry.read_text() for entry in path.iterdir()}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture(params=["plain", "mount point"])
def out(request, tmp_path, monkeypatch):
    """A folder that holds OLD, on each kind of file system."""
    path = tmp_path / "out"
    write_folder(path, OLD)
    if request.param == "mount point":
        for name in ("rename", "replace"):
            monkeypatch.setattr(Path, name, confined(getattr(Path, name), path))
    return path


def confined(rename, mount):
    def checked(source, target):
        if mount not in source.parents or mount not in target.parents:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        return rename(source, target)

    return checked


def killed_at_step(step, write):
    """Run `write` in a child that gets SIGKILL before its nth change; say if it got that far."""
    child = os.fork()
    if child == 0:
        steps = itertools.count()

        def kill(event, _):
            if event in ("os.rename", "os.remove", "os.rmdir") and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.addaudithook(kill)
            write()
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


def test_a_finished_folder_replaces_the_old_one_whole(out):
    write_folder(out, NEW)
    assert read_folder(out) == NEW
    assert list(out.parent.iterdir()) == [out]


def test_a_failed_write_leaves_the_old_folder_and_no_scratch(out):
    with pytest.raises(KeyboardInterrupt), atomic(out) as scratch:
        write_text(scratch / "a", "new")
        raise KeyboardInterrupt
    assert read_folder(out) == OLD
    assert list(out.parent.iterdir()) == [out]


@pytest.mark.parametrize("out", ["mount point"], indirect=True)
def test_a_freshly_formatted_mount_point_counts_as_empty_and_is_filled(out):
    for name in OLD:
        (out / name).unlink()
    (out / "lost+found").mkdir()
    assert contents(out) == []
    write_folder(out, NEW)
    assert {entry.name for entry in out.iterdir()} == {*NEW, "lost+found"}


def test_into_empty_keeps_the_folder_that_a_shell_stands_in(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    inode = folder.stat().st_ino
    write_folder(folder, NEW, into_empty=True)
    assert folder.stat().st_ino == inode
    assert read_folder(folder) == NEW


@posix_only
def test_a_private_folder_and_its_private_file_stay_private(out):
    out.chmod(0o700)
    (out / "a").chmod(0o600)
    write_folder(out, NEW)
    assert (mode(out), mode(out / "a")) == (0o700, 0o600)


@posix_only
def test_a_private_file_is_private_while_it_is_written_and_after(tmp_path):
    path = tmp_path / "predictions.csv"
    path.touch(mode=0o600)
    with atomic(path) as scratch:
        scratch.write_text("new")
        assert mode(scratch.parent) == 0o700
    assert mode(path) == 0o600


@posix_only
def test_a_new_file_or_folder_gets_the_usual_mode(tmp_path):
    write_folder(tmp_path / "ours", NEW)
    (tmp_path / "usual").mkdir()
    (tmp_path / "usual" / "a").touch()
    assert mode(tmp_path / "ours") == mode(tmp_path / "usual")
    assert mode(tmp_path / "ours" / "a") == mode(tmp_path / "usual" / "a")


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_after_a_kill_at_any_step_recovery_gives_a_whole_folder(out):
    outcomes = []
    while killed_at_step(len(outcomes), lambda: write_folder(out, NEW)):
        recover(out)
        outcomes.append({entry.name: entry.read_text() for entry in contents(out)})
        assert outcomes[-1] in (OLD, NEW)
        assert {path.parent for path in out.parent.rglob("[abfs]*")} == {out}
        write_folder(out, OLD)
    assert OLD in outcomes
    assert NEW in outcomes


@posix_only
def test_a_link_to_somebodys_folder_is_not_written_through(tmp_path):
    write_folder(tmp_path / "theirs", OLD)
    (tmp_path / "link").symlink_to(tmp_path / "theirs")
    with pytest.raises(OSError, match="link"):
        write_folder(tmp_path / "link", NEW)
    assert read_folder(tmp_path / "theirs") == OLD


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_next_write_clears_a_dead_writers_scratch_and_not_a_live_ones(tmp_path):
    path = tmp_path / "p[1].csv"

    def die_while_writing():
        with atomic(path):
            os.kill(os.getpid(), signal.SIGKILL)

    with atomic(path) as live:
        live.write_text("live")
        assert killed_at_step(None, die_while_writing)
        assert len(list(tmp_path.glob("*.partial"))) == 2
        write_text(path, "next")
        assert list(tmp_path.glob("*.partial")) == [live.parent]
    assert read_folder(tmp_path) == {path.name: "live"}


@pytest.mark.parametrize(
    "error", [OSError(errno.ENOSPC, "No space left on device"), OSError("9 requested, 4 written")]
)
def test_a_full_disk_names_the_path_and_leaves_the_old_folder(out, error):
    with pytest.raises(OSError) as caught, atomic(out) as scratch, atomic(scratch / "a"):
        raise error
    assert caught.value.filename == str(out)
    assert error.args[-1] in str(caught.value)
    assert read_folder(out) == OLD


def test_an_error_about_another_file_keeps_that_files_name(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"), atomic(tmp_path / "out"):
        (tmp_path / "absent").read_text()


def test_nan_never_reaches_a_json_file(tmp_path):
    with pytest.raises(DivergedError, match=r"metrics\.json"):
        write_json(tmp_path / "metrics.json", {"mse": float("nan")})
    assert not list(tmp_path.iterdir())


def test_arrays_come_back_as_written_and_half_a_file_is_named(tmp_path):
    path = tmp_path / "a.npz"
    values = np.arange(500.0)
    write_arrays(path, {"x": values})
    assert list(read_arrays(path)) == ["x"]
    np.testing.assert_array_equal(read_arrays(path)["x"], values)
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(DataError, match=r"a\.npz"):
        read_arrays(path)
