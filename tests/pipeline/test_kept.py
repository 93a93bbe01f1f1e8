import os
from functools import partial
from pathlib import Path

import pytest

from causalrep.core.errors import ConfigError
from causalrep.pipeline.kept import Job, finished


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Finish a job of 1,000 bytes for each name, and list the names that had to be worked on."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CAUSALREP_WORKERS", "1")
    Path("rows").write_text("1")

    def finish(*names):
        worked = []

        def work(name, root, folder):
            worked.append(name)
            (folder / "result").write_text(name * 1000)

        jobs = [Job(name, partial(work, name), [], name, [Path("rows")]) for name in names]
        with finished(jobs, "jobs") as results:
            assert [(each / "result").read_text()[0] for each in results] == list(names)
        return worked

    return finish


def test_work_is_done_again_only_for_new_settings_or_inputs_or_on_request(run, monkeypatch):
    assert run("a", "b", "a") == ["a", "b"]
    assert run("a", "c") == ["c"]
    Path("rows").write_text("2")
    assert run("a") == ["a"]
    monkeypatch.setenv("CAUSALREP_RETRAIN", "1")
    assert run("a") == ["a"]


def test_past_the_limit_the_work_used_longest_ago_goes_and_nothing_else(run, monkeypatch):
    monkeypatch.setenv("CAUSALREP_KEPT", "elsewhere")
    monkeypatch.setenv("CAUSALREP_KEPT_GB", "2.5e-6")
    run("a", "b")
    Path("elsewhere/notes.txt").write_text("mine" * 1000)
    for path in Path("elsewhere").iterdir():
        os.utime(path, (0, 0))
    assert run("a", "c") == ["c"]
    assert run("a", "b", "c") == ["b"]
    assert Path("elsewhere/notes.txt").exists()


@pytest.mark.parametrize("text", ["-1", "lots", "nan"])
def test_a_bad_limit_is_refused_before_any_work(run, monkeypatch, text):
    monkeypatch.setenv("CAUSALREP_KEPT_GB", text)
    with pytest.raises(ConfigError, match="CAUSALREP_KEPT_GB"):
        run("a")
    assert not Path("data").exists()
