"""What a field stores, and times in every form."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from causalrep import InvariantRegressor
from causalrep.data.overview import describe
from causalrep.data.tables import schema as encoding
from causalrep.data.tables.options import TableOptions
from causalrep.data.tables.reading import read_task
from causalrep.data.tables.schema import Field

STEPS = np.arange(12)
TIMES = pd.Series(pd.Timestamp("2023-01-30 01:30") + pd.to_timedelta(STEPS * 2401, "h"))
DAYS = TIMES.dt.normalize()
HOURS = pd.Series(1.5 + STEPS)
DURATIONS = pd.Series(pd.to_timedelta(STEPS * 13.5 - 20, "h"))
LENGTHS = DURATIONS / pd.Timedelta(hours=1)


def arrow(values, kind):
    return pd.Series(pa.array(values).cast(kind), dtype=pd.ArrowDtype(kind))


def periods(frequency):
    return TIMES.dt.to_period(frequency), TIMES.dt.to_period(frequency).dt.start_time


FORMS = {
    **{unit: (TIMES.astype(f"datetime64[{unit}]"), TIMES) for unit in ("s", "ns")},
    "zone": (TIMES.dt.tz_localize("America/Chicago"), TIMES),
    "Arrow's zone": (
        arrow(TIMES.dt.tz_localize("Asia/Tokyo"), pa.timestamp("ms", "Asia/Tokyo")),
        TIMES,
    ),
    "short offset": (TIMES.astype(str) + "+01", TIMES),
    "UTC": (TIMES.astype(str) + " UTC", TIMES),
    "date": (DAYS.dt.date, DAYS),
    "Arrow's date": (arrow(DAYS, pa.date32()), DAYS),
    "time": (TIMES.dt.time, HOURS),
    "Arrow's time": (arrow(TIMES.dt.time, pa.time64("us")), HOURS),
    "AM and PM": (TIMES.dt.strftime("%I:%M %p"), HOURS),
    "duration": (DURATIONS, LENGTHS),
    "Arrow's duration": (arrow(DURATIONS, pa.duration("s")), LENGTHS),
    "Python's duration": (DURATIONS.map(lambda each: str(each.to_pytimedelta())), LENGTHS),
    "ISO duration": (DURATIONS.abs().map(pd.Timedelta.isoformat), LENGTHS.abs()),
    **{f"period {frequency}": periods(frequency) for frequency in "hDWMQ"},
    "ISO week": (TIMES.dt.strftime("%G-W%V"), periods("W")[1]),
}
FORMS |= {
    f"category of {name}": (FORMS[name][0].astype("category"), FORMS[name][1])
    for name in ("zone", "date", "time", "duration")
}


def x_of(trained, new):
    return Field.of("v", trained).encode(new).x.tolist()


@pytest.mark.parametrize("form", FORMS)
def test_a_time_reads_alike_in_a_frame_in_parquet_and_in_text(tmp_path, form):
    given, plain = (values.where(STEPS != 3) for values in FORMS[form])
    frame = pd.DataFrame({"v": given, "y": 1, "site": "s"})
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    options = TableOptions(target="y", domain="site")
    files = [read_task(tmp_path / name, options).inputs.v for name in ("t.csv", "t.parquet")]
    for values in (given, *files):
        assert x_of(values, values) == x_of(plain, values) == x_of(plain, plain)


def test_a_category_of_periods_reads_as_their_starts():
    given, plain = periods("M")
    assert x_of(given.astype("category"), given.astype("category")) == x_of(plain, plain)


def test_an_early_field_still_takes_the_hour_in_utc_and_any_bound_for_a_limit():
    hour = Field(name="v", kind="date", parts=["hour"], fill=[0])
    zoned = TIMES.dt.tz_localize("+01:00")[:1]
    assert hour.encode(zoned).x.tolist() == hour.encode(zoned.astype(str)).x.tolist() == [[0.5]]
    number = Field(name="v", kind="number", parts=[""], fill=[0], span=(10, 120))
    assert number.encode(pd.Series(["<90", "20", "120"])).x[0, 0] == 45


@pytest.mark.parametrize("form", ["%d/%m/%y", "%d-%b-%y", "%d.%m.%y"])
@pytest.mark.parametrize("years", [range(1938, 2006), range(1945, 1965), range(2015, 2024)])
def test_a_two_digit_year_is_in_the_century_of_the_training_rows(with_column, years, form):
    dates = pd.Series([pd.Timestamp(year, 3, 25) for year in years])
    written = dates.dt.strftime(form)
    assert x_of(dates, written) == x_of(dates, dates)
    assert with_column(written).inputs.v.tolist() == dates.tolist()
    assert with_column(dates, [written[0]]).inputs.v.iloc[-1] == dates[0]


def test_a_frames_order_of_day_and_month_is_remembered():
    field = Field.of("v", pd.Series([f"01/{day}/2024" for day in range(10, 20)]))
    assert field.encode(pd.Series(["02/01/2000"])).x[0, 0] == 31


def test_only_the_values_that_five_people_share_are_stored():
    values = pd.Series(["ward"] * 5 + ["Ann"] * 9 + ["rare"] * 4)
    assert Field.of("v", values).seen == ["ann", "ward"]
    field = Field.of("v", values, np.array([*range(5), *[5] * 9, *range(6, 10)]))
    assert field.seen == field.parts == ["ward"]
    assert field.rare_share == 13 / 18


@pytest.mark.parametrize("people", [1, 4, 101])
def test_no_stored_number_is_one_persons_value(people):
    own = 1.7e9 + np.random.default_rng(100).uniform(0, 60, people)
    groups = np.repeat(np.arange(people), 7)
    field = Field.of("v", pd.Series(own[groups]), groups)
    stored = [*field.fill, *(field.span or ()), *(field.tails or ()), field.offset]
    assert not np.isin(stored, own).any()


@pytest.mark.filterwarnings("ignore::causalrep.core.errors.CausalrepWarning")
def test_each_of_hundreds_of_codes_has_its_own_effect():
    rng = np.random.default_rng(100)
    codes = rng.integers(120, size=2000)
    y = rng.normal(size=120)[codes] + rng.normal(0, 0.3, 2000)
    X = pd.DataFrame({"code": [f"K{code}" for code in codes]})
    model = InvariantRegressor(random_state=100)
    model.fit(X[:1500], y[:1500], sample_domain=np.arange(1500) % 3)
    assert model.score(X[1500:], y[1500:]) > 0.8


@pytest.mark.parametrize(("codes", "warned"), [(50, []), (60, [True])])
def test_the_user_is_told_of_codes_that_a_large_table_merges(
    with_column, monkeypatch, codes, warned
):
    monkeypatch.setattr(encoding, "INDICATOR_CELLS", 0)
    task = with_column([f"C{number:02}" for number in range(codes) for _ in range(6)])
    assert ["'c50'" in text for text in describe(task).warnings if "'v'" in text] == warned
