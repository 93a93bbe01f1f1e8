"""Refuse a bad params.yaml before anything trains. The output never changes, so it re-runs no other stage."""

from pathlib import Path

from causalrep.core.files import write_text
from causalrep.workflow.check import check_params
from causalrep.workflow.params import read_params
from causalrep.workflow.stage import run_stage


def main() -> None:
    check_params(read_params())
    write_text(Path("data/checked"), "params.yaml is valid.\n")


if __name__ == "__main__":
    run_stage(main)
