"""A small synthetic graph as rows of text, and ways to save it."""

import csv
import io
from datetime import date
from pathlib import Path

import numpy as np

from good_backbones.data.checks import fingerprint
from good_backbones.data.own import read_own_graph

EXAMPLE = Path(__file__).parents[2] / "examples" / "papers"
COUNT = 60


def node_rows():
    rng = np.random.default_rng(0)
    ids = ["007", "7", "NA", "-5", "null", "Zoë", *(f"n{number}" for number in range(6, COUNT))]
    return [
        {
            "id": ids[row],
            "label": ("ant", "bee", "élan")[row % 3],
            "day": date(2001 + row // 4, 1 + row % 12, 1 + row * 7 % 28).isoformat(),
            "region": ("north", "south", "east", "west", "NA")[row % 5],
            "score": f"{rng.normal() + row % 3:.2f}",
            "price": f"{rng.uniform(500, 9000):.1f}",
            "visits": str(rng.integers(1000, 90000)),
            "member": str(row % 4 == 0),
        }
        for row in range(COUNT)
    ]


def edge_rows():
    ids = [row["id"] for row in node_rows()]
    return [{"source": ids[row], "target": ids[(row + step) % COUNT]} for row in range(COUNT) for step in (3, 7)]


def changed(rows, column, change):
    return [{**row, column: change(row[column])} for row in rows]


def with_cell(rows, position, column, text):
    return [{**row, column: text} if at == position else row for at, row in enumerate(rows)]


def with_column(rows, column, values):
    return [{**row, column: values[at % len(values)]} for at, row in enumerate(rows)]


def without(rows, *columns):
    return [{key: value for key, value in row.items() if key not in columns} for row in rows]


def as_text(rows, **style):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), **{"lineterminator": "\n", **style})
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def save(nodes=None, edges=None, folder="graph"):
    """Each table is rows, text or bytes. The folder is under the test's own working directory."""
    folder = Path(folder).resolve()
    folder.mkdir(exist_ok=True)
    for name, given, default in (("nodes", nodes, node_rows), ("edges", edges, edge_rows)):
        content = default() if given is None else given
        content = as_text(content) if isinstance(content, list) else content
        (folder / f"{name}.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def read(nodes=None, edges=None, **options):
    return read_own_graph(save(nodes, edges), **options)


def identity(dataset):
    return fingerprint(dataset), list(dataset.graphs[0].node_ids)


def by_id(dataset, values):
    return dict(zip(dataset.graphs[0].node_ids, values, strict=True))


def members(dataset, split):
    graph = dataset.graphs[0]
    return set(graph.node_ids[graph.masks[split]])
