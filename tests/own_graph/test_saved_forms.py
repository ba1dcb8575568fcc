"""A file as people save it gives the same data set as a clean one."""

import csv
import gzip
import io
import unicodedata
from datetime import date

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from good_backbones.data.own import read_own_graph
from support.own_graph import as_text, changed, edge_rows, identity, node_rows, read, save


def same_as_clean(nodes=None, edges=None, **options):
    # The date is tried both as a feature and as the domain.
    shifts = ({}, {"domain": "day"})
    return all(identity(read(nodes, edges, **shift, **options)) == identity(read(**shift)) for shift in shifts)


def on_header(change):
    return lambda rows: as_text([{change(key): value for key, value in row.items()} for row in rows])


FILES = {
    "semicolons": lambda rows: as_text(rows, delimiter=";"),
    "tabs": lambda rows: as_text(rows, delimiter="\t"),
    "bars": lambda rows: as_text(rows, delimiter="|"),
    "spaces": lambda rows: as_text(rows, delimiter=" "),
    "all quoted": lambda rows: as_text(rows, quoting=csv.QUOTE_ALL),
    "byte-order mark": lambda rows: as_text(rows).encode("utf-8-sig"),
    "UTF-16": lambda rows: as_text(rows, delimiter="\t").encode("utf-16"),
    "Windows-1252": lambda rows: as_text(rows).encode("cp1252"),
    "decomposed accents": lambda rows: unicodedata.normalize("NFD", as_text(rows)),
    "CRLF": lambda rows: as_text(rows, lineterminator="\r\n"),
    "CR": lambda rows: as_text(rows, lineterminator="\r"),
    "title": lambda rows: "Export by id of all source and target rows, 2024\n\n" + as_text(rows),
    "export details": lambda rows: "ID,4711\nExported,today\n,,\n" + as_text(rows),
    "sep line": lambda rows: "sep=;\n" + as_text(rows, delimiter=";"),
    "blank rows": lambda rows: as_text(rows).replace("\n", "\n\n  \n,,,\n", 9) + "\n\n",
    "padded cells": lambda rows: as_text(rows).replace(",", " , "),
    "trailing separator": lambda rows: as_text(rows, lineterminator=",\n"),
    "header in capitals": on_header(str.upper),
    "padded header": on_header(lambda name: f" {name.title()} "),
    "reversed columns": lambda rows: [dict(reversed(row.items())) for row in rows],
    "repeated rows": lambda rows: rows + rows[:5],
    "row index of pandas": lambda rows: pd.DataFrame(rows[::-1]).to_csv(),
    "gzipped": lambda rows: gzip.compress(as_text(rows).encode()),
}


@pytest.mark.parametrize("form", FILES)
def test_files(form):
    assert same_as_clean(FILES[form](node_rows()), FILES[form](edge_rows()))


@given(st.permutations(node_rows()), st.permutations(edge_rows()))
def test_rows_in_any_order(nodes, edges):
    assert identity(read(nodes, edges, domain="day", shift_type="concept")) == identity(
        read(domain="day", shift_type="concept")
    )


NUMBERS = {
    "decimal commas": lambda text: text.replace(".", ","),
    "thousands commas": lambda text: f"{float(text):,}".removesuffix(".0"),
    "thousands points": lambda text: f"{float(text):,}".removesuffix(".0").translate(str.maketrans(",.", ".,")),
    "thousands spaces": lambda text: f"{float(text):,}".replace(",", "\xa0").replace(".", ","),
    "exponents": lambda text: f"{float(text):.8E}",
    "typographic minus": lambda text: text.replace("-", "−"),
    "brackets": lambda text: f"({text[1:]})" if text.startswith("-") else text,
    "currency": lambda text: f"{text} €",
}


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize("form", NUMBERS)
def test_numbers(form, separator):
    rows = node_rows()
    for column in ("score", "price", "visits"):
        rows = changed(rows, column, NUMBERS[form])
    assert same_as_clean(as_text(rows, delimiter=separator))


@pytest.mark.parametrize(
    "form",
    [
        *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%m/%d/%y"),
        "%d. %m. %Y",
        *("%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%a, %d %B %Y"),
        *("%Y-%m-%dT00:00:00Z", "%Y-%m-%d 02:30:00+02:30", "%m/%d/%Y 12:00 AM"),
    ],
)
def test_dates(form):
    options = {"date_order": "mdy"} if form == "%m/%d/%y" else {}
    assert same_as_clean(changed(node_rows(), "day", lambda text: date.fromisoformat(text).strftime(form)), **options)


def test_spreadsheet_serial_dates_give_the_same_split():
    rows = changed(node_rows(), "day", lambda text: (date.fromisoformat(text) - date(1899, 12, 30)).days)
    assert identity(read(rows, domain="day")) == identity(read(domain="day"))


@pytest.mark.parametrize("words", [("TRUE", "false"), ("Yes", "no"), ("1", "0")])
def test_booleans(words):
    assert same_as_clean(changed(node_rows(), "member", lambda text: words[text == "False"]))


def test_edges_by_position_with_any_header_or_none():
    body = as_text(edge_rows()).partition("\n")[2]
    assert same_as_clean(edges="Citations\nfrom,to\n" + body)
    assert same_as_clean(edges="id,cites\n" + body)
    assert same_as_clean(edges=body)
    assert same_as_clean(edges=body.replace(",", " "))


def test_edges_listed_in_both_directions():
    assert same_as_clean(edges=edge_rows() + [{"source": e["target"], "target": e["source"]} for e in edge_rows()])


def test_other_encoding_by_option():
    rows = changed(node_rows()[6:], "label", {"ant": "муравей", "bee": "пчела", "élan": "лось"}.get)
    dataset = read(as_text(rows).encode("cp1251"), "source,target\nn6,n7\n", text_encoding="cp1251")
    assert dataset.class_names == ("лось", "муравей", "пчела")


@pytest.mark.parametrize("suffix", ["tsv", "TSV", "tsv.gz"])
def test_file_names(suffix):
    folder = save(as_text(node_rows(), delimiter="\t"), folder="other")
    content = (folder / "nodes.csv").read_bytes()
    (folder / "nodes.csv").unlink()
    (folder / f"nodes.{suffix}").write_bytes(gzip.compress(content) if "gz" in suffix else content)
    assert identity(read_own_graph(folder)) == identity(read())


def test_parquet_with_types_and_a_list_column(tmp_path):
    rows = [{**row, "vector_0": row["score"], "vector_1": row["price"]} for row in node_rows()]
    nodes = pd.read_csv(io.StringIO(as_text(node_rows())), keep_default_na=False, parse_dates=["day"])
    nodes["vector"] = nodes[["score", "price"]].to_numpy().tolist()
    nodes.astype({"region": "category"}).sample(frac=1, random_state=0).to_parquet(tmp_path / "nodes.parquet")
    pd.DataFrame(edge_rows()).to_parquet(tmp_path / "edges.parquet")
    for shift in ({}, {"domain": "day"}):
        assert identity(read_own_graph(tmp_path, **shift)) == identity(read(rows, **shift))
