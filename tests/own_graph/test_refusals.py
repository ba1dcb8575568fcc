"""Where a file is ambiguous or too large, the message names the file, the row and the cause."""

import gzip
import re

import pytest

from good_backbones import UsageError
from good_backbones.cli import invoke
from good_backbones.data.own import read_own_graph
from support.own_graph import as_text, edge_rows, node_rows, read, save, with_cell, with_column, without

NODES, EDGES = node_rows(), edge_rows()
WEIGHTED = with_column(EDGES, "weight", ["1.5"])

CASES = {
    "repeated id": (
        {"nodes": [*NODES, {**NODES[0], "score": "9"}]},
        "nodes.csv, row 62, column 'score': the id '007' is repeated from row 2",
    ),
    "empty id": ({"nodes": with_cell(NODES, 3, "id", " ")}, "nodes.csv, row 5, column 'id': the id is empty"),
    "unknown node": (
        {"edges": with_cell(EDGES, 10, "target", "ghost")},
        "edges.csv, row 12, column 'target': the node 'ghost' is not among the 60",
    ),
    "unknown node in a first row without header": ({"edges": "ghost,n7\nn6,n7\n"}, "row 1 … 'ghost'"),
    "nearly an id": ({"edges": with_cell(EDGES, 0, "source", "N9")}, "row 2 … Did you mean 'n9'?"),
    "huge node index": ({"edges": with_cell(EDGES, 0, "source", 10**12)}, "'1000000000000' is not among the 60"),
    "text among numbers": (
        {"nodes": with_cell(NODES, 4, "score", "about 3")},
        "nodes.csv, row 6, column 'score': 'about 3' is text in a column of numbers … category_columns=score",
    ),
    "rows are counted with titles and blanks": (
        {"nodes": "Title\n\n" + as_text(with_cell(NODES, 4, "score", "#REF!")).replace("\n", "\n\n", 1)},
        "row 9, column 'score'",
    ),
    "underscore in a number": ({"nodes": with_cell(NODES, 0, "visits", "1_0")}, "row 2 … '1_0' is text"),
    "infinity": ({"nodes": with_cell(NODES, 0, "score", "inf")}, "row 2 … infinite"),
    "missing number": ({"nodes": with_cell(NODES, 7, "price", "n/a")}, "row 9, column 'price' … --fill_missing"),
    "missing category": ({"nodes": with_cell(NODES, 7, "region", "")}, "row 9, column 'region' … --fill_missing"),
    "two decimal marks": ({"nodes": with_cell(NODES, 2, "score", "0,5")}, "row 4 … different decimal marks"),
    "two currencies": ({"nodes": with_column(NODES, "price", ["$5", "€5"])}, "row 3 … another currency"),
    "decimals or thousands": (
        {"nodes": as_text(with_column(without(NODES, "score"), "price", ["12", "1.250"]), delimiter=";")},
        "row 3, column 'price' … '1.250' … dataset.decimal",
    ),
    "day or month first": (
        {"nodes": with_column(NODES, "day", ["01/01/2024", "01/02/2024"])},
        "row 3, column 'day' … '01/02/2024' … dataset.date_order=dmy or mdy",
    ),
    "day and month first": (
        {"nodes": with_column(NODES, "day", ["13/01/2024", "14/01/2024", "01/15/2024"])},
        "row 4 … another order",
    ),
    "no such day": ({"nodes": with_cell(NODES, 1, "day", "2023-02-30")}, "row 3 … '2023-02-30' is not a date"),
    "label in another case": ({"nodes": with_cell(NODES, 0, "label", "Ant")}, "row 2 … 'Ant' is nearly 'ant'"),
    "one class": ({"nodes": with_column(NODES, "label", ["a", ""])}, "every label is 'a'"),
    "regression target": ({"label_column": "price"}, "60 nodes have 60 different labels"),
    "no label column": ({"nodes": without(NODES, "label")}, "has no column 'label' … --label_column"),
    "no id column": ({"nodes": without(NODES, "id")}, "has no column 'id' … --id_column"),
    "column twice": ({"nodes": with_column(NODES, "Score", ["1"])}, "both 'score' and 'Score'"),
    "column without a name": ({"nodes": with_column(NODES, "", ["1"])}, "row 2 … 8 columns"),
    "cut row": ({"nodes": as_text(NODES)[:-20]}, "row 61: the header has 8 columns"),
    "open quote": ({"nodes": as_text(NODES).replace("n9,", '"n9,')}, "row 11: a quote"),
    "NUL": ({"nodes": as_text(NODES).replace("n9,", "n9\0,")}, "row 11: a cell holds a NUL"),
    "totals": ({"nodes": [*NODES, {**NODES[0], "id": "Total"}]}, "row 62 … totals"),
    "empty file": ({"nodes": "\n"}, "nodes.csv is empty"),
    "no nodes": ({"nodes": "id,label\n"}, "a header and no rows"),
    "no edges": ({"edges": "source,target\n"}, "a header and no edges"),
    "cut gzip": ({"nodes": gzip.compress(as_text(NODES).encode())[:-30]}, "Cannot read … nodes.csv"),
    "workbook": ({"nodes": b"PK\x03\x04 and so on"}, "Excel workbook"),
    "two encodings": ({"nodes": as_text(NODES).encode() + "é\n".encode("cp1252")}, "is UTF-8 and line 62 is not"),
    "Cyrillic code page": ({"nodes": "id,label\n1,пчела\n".encode("cp1251")}, "line 2 … text_encoding"),
    "unclear ends": ({"edges": "target,from\nn6,n7\n"}, "Name them source and target"),
    "three columns and no header": ({"edges": "n6,n7,2\n"}, "row 1: there is no header"),
    "negative weight": ({"edges": with_cell(WEIGHTED, 1, "weight", "-1")}, "edges.csv, row 3 … negative"),
    "two weights": (
        {"edges": [*WEIGHTED, {"source": "-5", "target": "007", "weight": "2"}]},
        "edges.csv, row 122 … repeated from row 2 with another weight",
    ),
    "domain leaves a split empty": (
        {"domain": "member"},
        "nodes.csv … along 'member', which has 2 distinct values, leaves ood_test empty … test_domains",
    ),
    "missing domain": ({"nodes": with_cell(NODES, 2, "day", ""), "domain": "day"}, "row 4 … has no domain"),
    "unknown domain": ({"domain": "regoin"}, "Did you mean 'region'?"),
    "labels as domain": ({"domain": "label"}, "labels cannot be the domain"),
    "unknown held-out value": ({"domain": "region", "val_domains": "east", "test_domains": "nort"}, "mean 'north'?"),
    "half of the held-out values": ({"domain": "region", "test_domains": "east"}, "Give both"),
    "direction without a shift": ({"train_on": "high"}, "train_on applies to a covariate shift"),
    "direction of a concept shift": ({"domain": "day", "shift_type": "concept", "train_on": "low"}, "covariate"),
    "unknown split": ({"nodes": with_column(NODES, "split", ["train", "tset"])}, "row 3 … Did you mean 'test'?"),
    "no validation": ({"nodes": with_column(NODES, "split", ["train", "test"])}, "split 'val'"),
    "seed for a given split": ({"nodes": with_column(NODES, "split", ["train", "val"]), "split_seed": 1}, "its own"),
    "no environment": (
        {"nodes": with_column(with_column(NODES, "split", ["train", "val"]), "env", ["a", "b", ""])},
        "row 4, column 'env'",
    ),
    "unknown column to ignore": ({"ignore_columns": "scores"}, "Did you mean 'score'?"),
    "categories of no feature": ({"category_columns": "label"}, "neither a feature nor the domain"),
    "too many categories": (
        {"max_categories": 4},
        "column 'region': it has 5 different texts, and the limit is 4",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_refused(case):
    arguments, message = CASES[case]
    with pytest.raises(UsageError, match=".*".join(map(re.escape, message.split(" … ")))):
        read(**arguments)


def test_a_column_of_names_is_refused():
    nodes = [{"id": row, "label": row % 2, "title": f"Title {row}"} for row in range(5000)]
    with pytest.raises(UsageError, match=r"5,000 different texts, and the limit is 1,000.*ignore_columns=title"):
        read(nodes, edges="")


def test_folder_needs_exactly_one_of_each_table():
    folder = save()
    (folder / "nodes.tsv").write_text("id\tlabel\n")
    with pytest.raises(UsageError, match=r"both nodes\.csv and nodes\.tsv"):
        read_own_graph(folder)
    (folder / "nodes.tsv").unlink()
    (folder / "edges.csv").unlink()
    with pytest.raises(UsageError, match=r"has no edges\.csv"):
        read_own_graph(folder)
    with pytest.raises(UsageError, match=r"the folder with nodes\.csv"):
        read_own_graph(folder / "nodes.csv")


def test_the_command_exits_with_2_and_the_flag_mends_it(capsys):
    command = ["run", "--dataset", str(save(with_cell(NODES, 7, "price", ""))), "--max_epoch", "1"]
    assert invoke(command) == 2
    assert "row 9" in capsys.readouterr().err
    assert invoke([*command, "--fill_missing", "median"]) == 0
