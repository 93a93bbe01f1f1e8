"""The command line. Each command imports its work only when it runs, so that --help is quick."""

import gc
import io
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from causalrep.core.errors import CausalrepError, ConfigError
from causalrep.core.names import printable

app = typer.Typer(
    help="Find what causes a target across sites, and predict from that alone.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

DATA = (
    "A table (CSV, TSV, Excel, Parquet), a folder with one table per domain, a domain/class/image "
    "folder, or embeddings as an .npz file of x, y and domain."
)
Target = Annotated[str, typer.Option(metavar="COL", help="The column to predict.")]
Domain = Annotated[
    str,
    typer.Option(metavar="COL", help="The column that names each row's site, device or period."),
]
Tests = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME", help="A domain that is scored and never trained on. May be repeated."
    ),
]
Drops = Annotated[
    list[str] | None, typer.Option(metavar="COL", help="A column to leave out. May be repeated.")
]
Inputs = Annotated[
    list[str] | None,
    typer.Option(metavar="COL,COL", help="The only columns to use. May be repeated."),
]
Subgroups = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COL", help="Also give the performance in this column's subgroups. May be repeated."
    ),
]
Trusts = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COL",
        help="A column to take as it is, though it would be refused or left out. May be repeated.",
    ),
]
Group = Annotated[
    str,
    typer.Option(
        metavar="COL", help="The column that names whose rows they are, such as a patient's."
    ),
]
Suspect = Annotated[
    str,
    typer.Option(metavar="COL", help="A column that holds a suspected shortcut, to be removed."),
]
Status = Annotated[
    str,
    typer.Option(metavar="COL", help="The column that says whose time ended in the event."),
]
ByEquation = Annotated[
    bool, typer.Option("--equation", help="Use the equation of equation.csv in the model's place.")
]
Threshold = Annotated[
    float | None,
    typer.Option(metavar="RISK", help="Of two classes, decide for the event from this risk on."),
]
Stored = Annotated[
    Path, typer.Argument(metavar="DIR", help="The folder that fit wrote, or a study's run.")
]
Image = Annotated[
    str,
    typer.Option(metavar="COL", help="The column that holds images' paths, relative to the table."),
]
Keeps = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COL", help="A column to copy to the output, such as an ID. May be repeated."
    ),
]
Method = Annotated[
    str,
    typer.Option(
        help="auto; a method such as stable_columns, icrl, balanced or content_style; a baseline "
        "such as erm, which removes nothing (gradient boosting on a table, a network on images); "
        "or your own identifier+discoverer+fitter."
    ),
]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Fixes every random choice.")]
Sets = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="A setting, such as missing=-200 or discover.drop_effect=0.2.",
    ),
]


class _Command(TyperCommand):
    """A command that refuses an option given twice, where the last value would win in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        values, _, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            if given.count(option) > 1 and not option.multiple:
                raise ConfigError(
                    f"{option.opts[0]} takes one value, and was given {given.count(option)} times, "
                    f"last as '{values[option.name or '']}'. Give it once."
                )
        return super().parse_args(ctx, args)


@app.command(cls=_Command)
def fit(
    data: Annotated[Path, typer.Argument(metavar="DATA", help=DATA)],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the model and its report go.")],
    private: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR2", help="Where all that shows single rows goes. By default, DIR.private."
        ),
    ] = None,
    target: Target = "",
    domain: Domain = "",
    time: Annotated[
        str,
        typer.Option(
            metavar="COL",
            help="A date or a number, in place of --domain. Each of its periods is predicted from "
            "earlier ones only.",
        ),
    ] = "",
    test_domain: Tests = None,
    inputs: Inputs = None,
    by: Subgroups = None,
    drop: Drops = None,
    group: Group = "",
    image: Image = "",
    shortcut: Suspect = "",
    method: Method = "auto",
    seed: Seed = 0,
    trust: Trusts = None,
    status: Status = "",
    horizon: Annotated[
        float | None,
        typer.Option(
            metavar="T", help="With --status, predict the risk of the event by this time."
        ),
    ] = None,
    sets: Sets = None,
) -> None:
    """Fit a model, and report what to trust and what to expect at a new site."""
    from causalrep.cli.request import Request

    request = Request.of(
        data,
        target,
        domain,
        test_domain or [],
        drop or [],
        method,
        seed,
        sets or [],
        image,
        group,
        shortcut,
        trust or [],
        status=status,
        horizon=horizon,
        inputs=inputs or [],
        by=by or [],
        time=time,
    )
    from causalrep.cli.fit import run_fit

    run_fit(request, out, private)


@app.command(cls=_Command)
def predict(
    model: Stored,
    data: Annotated[
        Path,
        typer.Argument(
            metavar="DATA", help="A table, a folder of tables or of images, or an .npz file."
        ),
    ],
    out: Annotated[
        Path, typer.Option(metavar="FILE.csv", help="Gets one row per input row, in order.")
    ],
    keep: Keeps = None,
    image: Image = "",
    threshold: Threshold = None,
    coverage: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE", help="For a quantity, add an interval that covers this share of rows."
        ),
    ] = None,
    explain: Annotated[
        int,
        typer.Option(
            min=0, metavar="N", help="Name the N columns that moved each prediction most."
        ),
    ] = 0,
    equation: ByEquation = False,
    trust: Trusts = None,
    sets: Sets = None,
) -> None:
    """Predict new rows, and mark those that are unlike any in training."""
    from causalrep.cli.predict import run_predict
    from causalrep.data.tables.options import trusting

    with trusting(trust or []):
        run_predict(
            model, data, out, sets or [], image, keep or [], threshold, coverage, explain, equation
        )


@app.command(cls=_Command)
def evaluate(
    model: Stored,
    data: Annotated[Path, typer.Argument(metavar="DATA", help=f"Labelled rows. {DATA}")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the figures and the report go.")],
    target: Target = "",
    domain: Domain = "",
    group: Group = "",
    image: Image = "",
    status: Status = "",
    by: Subgroups = None,
    threshold: Threshold = None,
    equation: ByEquation = False,
    trust: Trusts = None,
    sets: Sets = None,
) -> None:
    """Validate a stored model on labelled rows. Columns are by default named as in training."""
    from causalrep.cli.evaluate import Columns, run_evaluate
    from causalrep.data.tables.options import trusting

    columns = Columns(target, domain, group, image, status, tuple(by or ()))
    with trusting(trust or []):
        run_evaluate(model, data, out, columns, threshold, sets or [], equation)


@app.command(cls=_Command)
def adapt(
    model: Stored,
    data: Annotated[
        Path,
        typer.Argument(
            metavar="DATA", help="One site's rows: a table, a folder of images, or an .npz file."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR2", help="Where the adapted model goes.")],
    target: Annotated[
        str,
        typer.Option(
            metavar="COL",
            help="The column or array of labels, which may be mostly empty; or 'folder' for images "
            "in their classes' folders. Without it, no label is read.",
        ),
    ] = "",
    image: Image = "",
    status: Status = "",
    trust: Trusts = None,
    sets: Sets = None,
) -> None:
    """Adapt a stored model to a new site, from its rows and perhaps a few labels."""
    from causalrep.cli.adapt import run_adapt
    from causalrep.data.tables.options import trusting

    with trusting(trust or []):
        run_adapt(model, data, out, target, image, sets or [], status)


@app.command(cls=_Command)
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    data: Annotated[Path, typer.Option("--data", metavar="DATA", help=DATA)],
    target: Target = "",
    domain: Domain = "",
    test_domain: Tests = None,
    inputs: Inputs = None,
    drop: Drops = None,
    group: Group = "",
    image: Image = "",
    shortcut: Suspect = "",
    method: Method = "auto",
    seed: Seed = 0,
    trust: Trusts = None,
    sets: Sets = None,
) -> None:
    """Start a DVC project that studies your own data, over seeds and beside baselines."""
    from causalrep.cli.init import run_init
    from causalrep.cli.request import Request

    request = Request.of(
        data,
        target,
        domain,
        test_domain or [],
        drop or [],
        method,
        seed,
        sets or [],
        image,
        group,
        shortcut,
        trust or [],
        inputs=inputs or [],
    )
    run_init(request, folder)


def main() -> None:
    gc.set_threshold(50_000)  # At Python's 700, a fifth of the time of the imports goes on it.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A column's name may hold what the terminal cannot show.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        app()
    except (CausalrepError, OSError) as error:
        print(*map(printable, f"Error: {error}".split("\n")), sep="\n", file=sys.stderr)
        sys.exit(2)
