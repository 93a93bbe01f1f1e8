"""Write a suite's report."""

from pathlib import Path

from causalrep.core.files import write_text
from causalrep.report.page import render
from causalrep.workflow.stage import run_stage


def main(suite: str) -> None:
    path = Path("data/reports", suite, "report.html")
    write_text(path, render(suite, Path("metrics", suite), Path("data/details", suite)))
    print(f"The {suite} report is at {path}")


if __name__ == "__main__":
    run_stage(main)
