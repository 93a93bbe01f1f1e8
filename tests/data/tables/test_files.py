"""Formats, encodings, layouts and limits."""

import bz2
import gzip
import lzma
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from causalrep.core.errors import CausalrepError, DataError
from causalrep.data.tables import options as limits
from causalrep.data.tables.options import FileOptions, TableOptions
from causalrep.data.tables.reading import Table, read_task
from causalrep.data.tables.schema import Schema


@pytest.fixture(scope="module")
def clean(clinics):
    frame = clinics(rows=12, classes=2)
    frame["seen"] = pd.date_range("2024-01-05", periods=len(frame)).strftime("%Y-%m-%d")
    frame["smoker"] = np.arange(len(frame)) % 3 == 0
    frame.loc[::7, "dose"] = np.nan
    frame.loc[0, "age"] = 1234.0
    return frame


def read(path, **options):
    task = read_task(path, TableOptions(**{"target": "y", "domain": "site"} | options))
    schema = Schema.of(task.inputs)
    names = [(name.lower(), part) for name, part in schema.columns]
    return (
        schema.encode(task.inputs).tolist(),
        names,
        task.y.tolist(),
        task.classes,
        task.domain.tolist(),
    )


def csv(frame, **options):
    return frame.to_csv(index=False, **options)


def messy(frame):
    frame = frame.copy()
    frame.loc[::5, ["ward", "site", "y"]] = frame.loc[::5, ["ward", "site", "y"]].map(
        lambda s: f" {s.swapcase()}  "
    )
    return frame.rename(columns={"y": " Y", "site": "SITE ", "age": "Age"})


def day_first(frame):
    return frame.assign(seen=pd.to_datetime(frame.seen).dt.strftime("%d/%m/%Y"))


def below_header(frame, *rows):
    header, rest = csv(frame).split("\n", 1)
    return "\n".join([header, *rows, rest])


def as_write_table(frame, sep):
    """As R's write.table saves it: quoted text, and row names that the header has no cell for."""
    named = frame.set_axis([str(number + 1) for number in range(len(frame))])
    return named.to_csv(sep=sep, index_label=False, quoting=2, na_rep="NA")


TEXTS = {
    "tabs": lambda frame: csv(frame, sep="\t").encode(),
    "semicolons and decimal commas": lambda frame: csv(frame, sep=";", decimal=",").encode(),
    "quoted decimal commas": lambda frame: csv(frame, decimal=",").encode(),
    "thousands": lambda frame: csv(frame).replace("1234.0", '"1,234.0"').encode(),
    "an accountant's negatives": lambda frame: re.sub(
        r"(?m)^-([\d.]+)", r"(\1)", csv(frame)
    ).encode(),
    "a trailing minus": lambda frame: re.sub(r"(?m)^-([\d.]+)", r"\1-", csv(frame)).encode(),
    "a byte order mark": lambda frame: csv(frame, lineterminator="\r\n").encode("utf-8-sig"),
    "UTF-16": lambda frame: csv(frame, sep="\t").encode("utf-16"),
    "a Windows code page": lambda frame: csv(frame).encode("cp1252"),
    "a title and a note": lambda frame: (
        f"Study of y\nExported,today\n\n{csv(frame)}\nSource: wards\n".encode()
    ),
    "empty rows and columns": lambda frame: "".join(
        f",{line},,\n,,,\n" for line in csv(frame).splitlines()
    ).encode(),
    "spaces and letter case": lambda frame: csv(messy(frame)).encode(),
    "question marks": lambda frame: csv(frame, na_rep="?").encode(),
    "NA": lambda frame: csv(frame, na_rep="NA").encode(),
    "an own mark": lambda frame: csv(frame.fillna(-200), sep=";", decimal=",").encode(),
    "a true minus": lambda frame: csv(frame, na_rep="−200").encode(),
    "days first": lambda frame: csv(day_first(frame)).encode(),
    "yes and no": lambda frame: csv(frame).replace("True", "yes").replace("False", "NO").encode(),
    "a repeated header": lambda frame: (csv(frame[:9]) + csv(frame[9:])).encode(),
    "old Mac line ends": lambda frame: csv(frame, lineterminator="\r").encode(),
    "UTF-16 without a mark": lambda frame: csv(frame).encode("utf-16-le"),
    "spaces": lambda frame: csv(frame, sep=" ", na_rep="NA").encode(),
    "aligned by spaces": lambda frame: frame.to_string(index=False).encode(),
    "SPSS's missing mark": lambda frame: csv(frame, na_rep="#NULL!").encode(),
    "Excel's error": lambda frame: csv(frame, na_rep="#NAME?").encode(),
    "Stata's missing mark": lambda frame: csv(frame, na_rep=".b").encode(),
    "SAS's missing mark": lambda frame: csv(frame, na_rep="._").encode(),
    "pandas' index": lambda frame: frame.to_csv().encode(),
    "pandas' index, saved twice": lambda frame: f"Unnamed: 0{frame.to_csv()}".encode(),
    "R's row names": lambda frame: frame.rename("p{}".format).to_csv(quoting=2).encode(),
    "R's short header and spaces": lambda frame: as_write_table(frame, " ").encode(),
    "R's short header and commas": lambda frame: as_write_table(frame, ",").encode(),
    "a row of units": lambda frame: below_header(frame, "mg,years,,,,,,").encode(),
    "a survey's questions": lambda frame: below_header(
        frame,
        "Dose?,Age?,Ward?,Marker?,Site?,Well?,When?,Smoke?",
        ",".join("abcdefgh").replace(",", "Q1,") + "Q1",
    ).encode(),
    "a row of totals": lambda frame: f"{csv(frame)}Total,2400,,9.5,all,p,,\n".encode(),
}


@pytest.fixture
def expected(clean, tmp_path):
    (tmp_path / "clean.csv").write_text(csv(clean), "utf-8")
    return read(tmp_path / "clean.csv")


@pytest.mark.parametrize("form", TEXTS)
def test_a_text_file_reads_the_same_however_it_was_saved(clean, expected, tmp_path, form):
    (tmp_path / "t.csv").write_bytes(TEXTS[form](clean))
    assert read(tmp_path / "t.csv", missing=-200) == expected


WRITERS = {
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
    "parquet": lambda frame, path: frame.astype({"ward": "category"}).to_parquet(path),
    "dta": lambda frame, path: frame.astype({"y": "category"}).to_stata(
        path, write_index=False, version=118
    ),
    "sav": lambda frame, path: pyreadstat.write_sav(
        frame.assign(y=(frame.y == "q") + 1.0, smoker=1.0 * frame.smoker),
        path,
        variable_value_labels={"y": {1: "p", 2: "q"}},
    ),
    **dict.fromkeys(
        ["csv.gz", "csv.bz2", "csv.xz", "csv.zip"],
        lambda frame, path: frame.to_csv(path, index=False),
    ),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_table_reads_the_same_in_every_format(clean, expected, tmp_path, suffix):
    WRITERS[suffix](clean.assign(seen=pd.to_datetime(clean.seen)), tmp_path / f"t.{suffix}")
    assert read(tmp_path / f"t.{suffix}") == expected


def test_a_folder_with_a_file_per_domain_reads_as_one_table(clean, expected, tmp_path):
    folder = tmp_path / "sites"
    folder.mkdir()
    sites = {site: rows.drop(columns="site") for site, rows in clean.groupby("site")}
    sites["A"].to_csv(folder / "A.csv", index=False)
    sites["B"].iloc[:, ::-1].to_csv(folder / "B.csv.gz", index=False)
    sites["C"].to_parquet(folder / "C.parquet")
    sites["D"].rename(columns=str.upper).to_excel(folder / "D.xlsx", index=False)
    assert read(folder, domain="") == expected


def test_merged_cells_give_their_value_to_each_row_that_they_span(tmp_path):
    book = openpyxl.Workbook()
    rows = [["Our study"], ["site", "y", "lab"], [None, None, "a", "b"], ["A", 0, 1, 2]]
    for row in [[], *rows, [None, 1, None, 3], ["B", 0, None, 4]]:
        book.active.append([None, *row])
    for cells in ("B2:E2", "B3:B4", "C3:C4", "D3:E3", "B5:B6", "D5:D6"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "t.xlsx")
    task = read_task(tmp_path / "t.xlsx", TableOptions(target="y", domain="site"))
    assert task.domain.tolist() == ["A", "A", "B"]
    assert task.inputs.fillna(-1).to_dict() == {"a": {5: 1, 6: 1, 7: -1}, "b": {5: 2, 6: 3, 7: 4}}


def test_a_first_row_with_a_word_among_numbers_is_not_taken_for_labels(task_of):
    rows = "".join(f"{number},{'pq'[number % 2]},s\n" for number in range(30))
    with pytest.raises(DataError, match="'pending' in row 2, among numbers"):
        task_of(f"v,y,site\npending,p,s\n{rows}")


def test_row_names_are_used_if_they_are_given_a_type(task_of):
    text = ",y,site\n1,0,s\n2,1,s\n"
    assert list(task_of(text).inputs) == []
    assert task_of(text, types={"column 1": "number"}).inputs["column 1"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "empty"),
        ("t.csv", b"y,site\n", "no row"),
        ("t.csv", bytes(range(256)), "not"),
        ("t.csv", b"a,a,y,site\n1,2,3,4\n", "two columns called 'a'"),
        ("t.csv", b"a,y,sites\n1,2,3\n", "Did you mean 'sites'"),
        ("t.csv", b'a,y,site\n"1,2,3\n', "Cannot read"),
        ("t.csv", b"a,y,site\n1,2,s\n2,5,3,s\n", "Row 3 .* more cells than the header"),
        ("t.csv", b"a,y,site\n1,7,2,s\n2,8,3,s\n", "Row 2 .* more cells than the header"),
        ("t.csv", b"a;y;site\n1.200;1;s\n950;2;s\n", "'1.200' in row 2, where the point may mark"),
        ("t.csv", b"a,y,site\n13/01/2024,1,s\n01/14/2024,2,s\n", "row 3, with the month first"),
        ("t.csv", b"a,y,site\n1,0,s\n2,1,north\0\n" + b"3,1,s\n" * 9, "Row 3 .* NUL byte"),
        ("t.csv.gz", gzip.compress(b"a,y,site\n1,2,s\n", mtime=0)[:-9], "Cannot unpack"),
        ("t.dta", b"a,y,site\n1,2,s\n", "not a readable Stata or SPSS"),
        ("t.sav", b"$FL2 half", "not a readable Stata or SPSS"),
        ("t.xlsx", b"PK\x03\x04 half", "not a readable workbook"),
        ("t.parquet", b"PAR1 half", "not a readable Parquet"),
    ],
)
def test_a_file_that_is_no_table_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(CausalrepError, match=message):
        read(tmp_path / name)


@pytest.mark.parametrize(
    ("suffix", "kind", "count"),
    [
        ("csv", "rows", 48),
        ("xlsx", "columns", 8),
        ("parquet", "cells", 384),
        ("dta", "rows", 48),
        ("csv", "classes", 2),
        ("csv", "domains", 4),
    ],
)
def test_a_table_is_read_up_to_a_limit_and_refused_past_it_with_its_true_count(
    clean, tmp_path, monkeypatch, suffix, kind, count
):
    path = tmp_path / f"t.{suffix}"
    WRITERS.get(suffix, WRITERS["csv.gz"])(clean, path)
    monkeypatch.setitem(limits.LIMITS, kind, count)
    read(path)
    monkeypatch.setitem(limits.LIMITS, kind, count - 1)
    with pytest.raises(DataError, match=f"has {count} {kind}, and the limit is {count - 1}"):
        read(path)


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_a_small_file_that_unpacks_too_large_is_refused(task_of, monkeypatch, suffix, module):
    monkeypatch.setitem(limits.LIMITS, "bytes when unpacked", 10_000)
    with pytest.raises(DataError, match="more than the limit of 10,000 bytes"):
        task_of(module.compress(b"1,2\n" * 10_000), name=f"t.csv.{suffix}")


def test_a_small_workbook_that_unpacks_too_large_is_refused(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", " " * 1_000_000)
    monkeypatch.setitem(limits.LIMITS, "bytes when unpacked", 100_000)
    with pytest.raises(DataError, match="1,000,000 bytes when unpacked"):
        read(tmp_path / "t.xlsx")


def test_a_sheets_own_numbers_name_domains_and_categories_plainly(tmp_path):
    pd.DataFrame({"code": [1.1, "x"], "y": [0, 1], "site": [1.5, 2.5]}).to_excel(
        tmp_path / "t.xlsx", index=False
    )
    task = read_task(tmp_path / "t.xlsx", TableOptions(target="y", domain="site"))
    assert (task.inputs.code.tolist(), task.domains) == (["1.1", "x"], ["1.5", "2.5"])


def test_the_files_of_a_folder_settle_each_others_doubts(tmp_path):
    (tmp_path / "A.csv").write_text("v;code;y\n1,5;02;0\n")
    (tmp_path / "B.csv").write_text("v;code;y\n1.200;02;1\n950;x;1\n")
    inputs = read_task(tmp_path, TableOptions(target="y")).inputs
    assert inputs.to_dict("list") == {"v": [1.5, 1200, 950], "code": ["02", "02", "x"]}


def test_an_accent_far_down_a_long_file_decides_its_encoding(task_of):
    text = "a,y,site\n" + "1,0,north\n" * 25_000 + "2,1,Größe\n"
    for encoding in ("utf-8", "cp1252"):
        assert task_of(text.encode(encoding)).domains == ["Größe", "north"]


def ods_cell(text, rows=1, repeated=1):
    counts = f'table:number-rows-spanned="{rows}" table:number-columns-repeated="{repeated}"'
    start = f'<table:table-cell office:value-type="string" {counts}>'
    return f"{start}<text:p>{text}</text:p></table:table-cell>"


def ods_row(*cells, repeated=1):
    start = f'<table:table-row table:number-rows-repeated="{repeated}">'
    return f"{start}{''.join(cells)}</table:table-row>"


def write_ods(path, **sheets):
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    tables = "".join(
        f'<table:table table:name="{name}">{"".join(rows)}</table:table>'
        for name, rows in sheets.items()
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f"<office:body {spaces}>{tables}</office:body>")


def test_merged_cells_of_an_ods_file_fill_their_rows_in_their_own_sheet(tmp_path):
    cell, row = ods_cell, ods_row
    empty, covered = "<table:table-cell/>", "<table:covered-table-cell/>"
    rows = [
        row(empty, repeated=2),
        row(empty, cell("a"), cell("b"), cell("y"), cell("site")),
        row(empty, cell("1", rows=2, repeated=2), cell("p"), cell("A", rows=3)),
        row(empty, covered, covered, cell("q"), covered),
        row(empty, empty, cell("2"), cell("p"), covered),
        row(empty, cell("3"), empty, cell("q"), cell("B")),
    ]
    notes = [row(empty, repeated=3), row(empty, cell("A note", rows=9))]
    write_ods(tmp_path / "t.ods", notes=notes, patients=rows)
    task = read_task(tmp_path / "t.ods", TableOptions(target="y", domain="site"))
    assert task.domain.tolist() == ["A", "A", "A", "B"]
    assert task.inputs.fillna(-1).to_dict("list") == {"a": [1, 1, -1, 3], "b": [1, 1, 2, -1]}


@pytest.mark.parametrize("mark", ";\t|")
def test_the_delimiter_is_found_among_commas_and_below_a_title(task_of, mark):
    text = "y by site\n\ndose, mg;y;site\n" + "1,5;70,5;s\n" * 20
    assert task_of(text.replace(";", mark)).inputs.iloc[-1].to_dict() == {"dose, mg": 1.5}


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        (["όχι", "ναι", "πρώην"], "cp1253"),
        (["Москва", "Казань"], "cp1251"),
        (["Łódź", "Kraków"], "cp1250"),
        (["東京", "大阪", "京都"], "cp932"),
        (["Zürich", "Genève"], "utf-16-be"),
    ],
)
def test_a_column_of_words_is_read_in_the_code_page_of_its_language(task_of, words, encoding):
    text = "v,y,site\n" + "".join(f"{word},1,s\n" for word in words * 20)
    assert task_of(text.encode(encoding)).inputs.v.tolist() == words * 20


@pytest.mark.parametrize("cells", [["my scans/a 1.png", "my scans/b 2.png"], ["x", "y"]])
def test_a_lone_column_is_not_split(tmp_path, cells):
    (tmp_path / "t.csv").write_text("\n".join(["the path", *cells * 5]))
    table = Table(tmp_path / "t.csv", FileOptions(), ["the path"])
    assert table.column("the path").tolist() == cells * 5


def test_a_very_long_cell_is_read_whole(task_of):
    note = "a long, long note " * 10_000 + "ends"
    task = task_of(f'v,y,site\n"{note}",0,s\nshort,1,s\n')
    assert task.inputs.v.tolist() == [note, "short"]


@pytest.mark.parametrize("rows_apart", [1, 2, 20])
@pytest.mark.parametrize("position", [0, 1, 3])
def test_rows_between_two_stray_quotes_are_refused(task_of, position, rows_apart):
    rows = [["v", "y", "site"], *([f"{row}.5", "pq"[row % 2], "s"] for row in range(30))]
    notes = ["note", *["ok"] * 30]
    notes[5], notes[5 + rows_apart] = '"5 inch', '3"'
    for row, note in zip(rows, notes, strict=True):
        row.insert(position, note)
    with pytest.raises(DataError, match=r"row 6 .* '5 inch"):
        task_of("\n".join(map(",".join, rows)))


def test_notes_of_several_lines_with_commas_are_read(task_of):
    notes = ["12 High St\nLondon, UK, N1", "Tired, pale, thin\nate 1,200 kcal\n\nwell, mostly"] * 9
    task = task_of(csv(pd.DataFrame({"y": 1, "site": "s", "note": notes})))
    assert task.inputs.note.tolist() == notes


@pytest.mark.parametrize("partitions", [["site"], ["ward", "site"]])
def test_a_partitioned_parquet_folder_has_its_folders_columns(tmp_path, partitions):
    frame = pd.DataFrame(
        {"v": [1.5, 2.5, 3.5], "ward": ["a", "a", None], "site": ["01", "St M/2", "01"], "y": 1}
    )
    frame.to_parquet(tmp_path / "t", partition_cols=partitions)
    (tmp_path / "t" / "_SUCCESS").touch()
    task = read_task(tmp_path / "t", TableOptions(target="y", domain="site"))
    found = task.inputs.assign(domain=task.domain).sort_values("v")
    assert found.domain.tolist() == frame.site.tolist()
    assert found.ward.isna().tolist() == [False, False, True]


def test_a_delimiter_that_is_set_is_used_for_that_file_alone(task_of):
    task = task_of("v^y^site\n1,5^0^s\n", delimiter="^")
    assert (task.inputs.v.tolist(), task.conventions.delimiter) == ([1.5], None)
