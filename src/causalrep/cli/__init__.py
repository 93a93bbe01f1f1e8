"""The command line. Each command imports its work only when it runs, so that --help is quick."""

import gc
import io
import signal
import sys
from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from causalrep.core.errors import CausalrepError, ConfigError
from causalrep.core.names import printable


def _natural(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**31):
        raise ArgumentTypeError(f"should be a whole number from 0 to {2**31 - 1}, got '{text}'")
    return int(text)


class Option(NamedTuple):
    """An option whose `default` is a list may be repeated, and one of False takes no value."""

    value: str
    help: str
    default: Any = ""
    type: Any = str


OPTIONS = {
    "target": Option("COL", "The column to predict."),
    "domain": Option("COL", "The column that names each row's site, device or period."),
    "time": Option(
        "COL", "A date or a number, for --domain. Each period is predicted from the past."
    ),
    "test_domain": Option("NAME", "A domain that is scored and never trained on.", []),
    "inputs": Option("COL,COL", "The only columns to use.", []),
    "drop": Option("COL", "A column to leave out.", []),
    "by": Option("COL", "Also give the performance in this column's subgroups.", []),
    "group": Option("COL", "The column that names whose rows they are, such as a patient's."),
    "image": Option("COL", "The column that holds images' paths, relative to the table."),
    "shortcut": Option("COL", "A column that holds a suspected shortcut, to be removed."),
    "status": Option("COL", "The column that says whose time ended in the event."),
    "horizon": Option("T", "With --status, predict the risk by this time.", None, float),
    "method": Option(
        "NAME",
        "auto (the default); a method such as stable_columns, icrl, balanced or content_style; a "
        "baseline such as erm, which removes nothing; or your own identifier+discoverer+fitter.",
        "auto",
    ),
    "seed": Option("N", "Fixes every random choice. It is 0 by default.", 0, _natural),
    "private": Option("DIR2", "Where all that shows single rows goes: DIR.private.", None, Path),
    "keep": Option("COL", "A column to copy to the output, such as an ID.", []),
    "threshold": Option("RISK", "Decide for the event from this risk on.", None, float),
    "coverage": Option("SHARE", "Add an interval that covers this share of rows.", None, float),
    "explain": Option("N", "Name the N columns that moved each prediction most.", 0, _natural),
    "equation": Option("", "Use the equation of equation.csv in the model's place.", False),
    "trust": Option("COL", "A column to take as it is, though it would be refused.", []),
    "set": Option("KEY=VALUE", "A setting, such as missing=-200 or discover.alpha=0.01.", []),
}
DATA = (
    "A table (CSV, TSV, Excel, Parquet), a folder with one table per domain, a domain/class/image "
    "folder, or embeddings as an .npz file of x, y and domain."
)
MODEL = "The folder that fit wrote, or a study's run."


class Command(NamedTuple):
    """`paths` must all be given, each as (name, value, help). `options` are keys of `OPTIONS`."""

    run: str
    help: str
    paths: list[tuple[str, str, str]]
    options: str


STUDYING = "target domain test_domain inputs drop group image shortcut method seed"
STORED = [("model", "DIR", MODEL), ("data", "DATA", DATA)]
COMMANDS = {
    "fit": Command(
        "fit:run_fit",
        "Fit a model, and report what to trust and what to expect at a new site.",
        [("data", "DATA", DATA), ("--out", "DIR", "Where the model and its report go.")],
        f"{STUDYING} time by status horizon private",
    ),
    "predict": Command(
        "predict:run_predict",
        "Predict new rows, and mark those that are unlike any in training.",
        [*STORED, ("--out", "FILE.csv", "Gets one row per input row, in order.")],
        "keep image threshold coverage explain equation",
    ),
    "evaluate": Command(
        "labelled:run_evaluate",
        "Validate a stored model on labelled rows. Columns are by default named as in training.",
        [*STORED, ("--out", "DIR2", "Where the figures and the report go.")],
        "target domain group image status by threshold equation",
    ),
    "adapt": Command(
        "labelled:run_adapt",
        "Adapt a stored model to one new site. Labels are read only with --target, and may be "
        "mostly empty. For images in their classes' folders, give --target folder.",
        [*STORED, ("--out", "DIR2", "Where the adapted model goes.")],
        "target image status",
    ),
    "init": Command(
        "init:run_init",
        "Start a DVC project that studies your own data, over seeds and beside baselines.",
        [("folder", "DIR", "A new or empty folder."), ("--data", "DATA", DATA)],
        STUDYING,
    ),
}


class _Once(Action):
    """Refuses an option that is given twice, where the last value would win in silence."""

    is_given = False

    def __call__(self, parser: Any, namespace: Namespace, values: Any, flag: Any = None) -> None:
        if self.is_given:
            raise ConfigError(f"{flag} was given twice, last as '{values}'. Give it once.")
        self.is_given = True
        setattr(namespace, self.dest, values)


def flag_of(option: str) -> str:
    return "--" + option.replace("_", "-")


def _parser() -> ArgumentParser:
    """Every option is an attribute of the result, with its default if the command lacks it."""
    about = "Find what causes a target across sites, and predict from that alone."
    parser = ArgumentParser("causalrep", description=about)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        own = commands.add_parser(
            name, help=command.help, description=command.help, allow_abbrev=False
        )
        own.set_defaults(**{key: option.default for key, option in OPTIONS.items()})
        for path, value, text in command.paths:
            flagged: Any = {"required": True, "action": _Once} if path.startswith("--") else {}
            own.add_argument(path, type=Path, metavar=value, help=text, **flagged)
        for key in [*command.options.split(), "trust", "set"]:
            value, text, default, kind = OPTIONS[key]
            if default is False:
                own.add_argument(flag_of(key), action="store_true", help=text)
                continue
            action: Any = "append" if default == [] else _Once
            text += " May be repeated." if default == [] else ""
            own.add_argument(flag_of(key), action=action, type=kind, metavar=value, help=text)
    return parser


def run(arguments: Sequence[str]) -> None:
    """Run a command in this process, given the words that follow `causalrep`."""
    args = _parser().parse_args(arguments or ["--help"])
    from causalrep.data.tables.options import trusting

    # A model that is fitted lists what was trusted among its settings, where it is checked.
    with trusting(args.trust if "model" in args else []):
        resolve_name(f"{__name__}.{COMMANDS[args.command].run}")(args)


def say(lines: Iterable[str]) -> None:
    """Print lines at once. A user's text in them can move no cursor and start no line."""
    for line in lines:
        print(printable(line), flush=True)


def warn(warnings: Iterable[str]) -> None:
    """Print each warning once, to standard error."""
    for text in dict.fromkeys(warnings):
        print(f"Warning: {printable(text)}", file=sys.stderr)


def main() -> None:
    gc.set_threshold(50_000)  # At Python's 700, a fifth of the time of the imports goes on it.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A column's name may hold what the terminal cannot show.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        run(sys.argv[1:])
    except (CausalrepError, OSError) as error:
        print(*map(printable, f"Error: {error}".split("\n")), sep="\n", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    sys.exit(0)
