"""The files that NetworkX reads. It would merge or pass over some of their content without a word."""

import gzip
import io
import json
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import networkx as nx

from ...errors import UsageError
from .names import WEIGHTS, name_key
from .options import TableOptions, listed
from .text_encodings import read_utf8

_GEXF = "{http://www.gexf.net/1.2draft}"
_AS_TABLES = "Export the nodes and the edges as nodes.csv and edges.csv, as Gephi's Data Laboratory does"


def read_network(path: Path, kind: str, options: TableOptions, notes: list[str]) -> Any:
    try:
        if parse := {"gml": _gml, "net": _pajek, "json": _node_link}.get(kind):
            return parse(read_utf8(path, options.text_encoding).decode())
        content = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
        is_amended = kind == "gexf" and not options.earlier_rules
        graph = getattr(nx, f"read_{kind}")(io.BytesIO(_plain_gexf(content, options, notes) if is_amended else content))
    except UsageError:
        raise
    except Exception as error:  # a damaged file can raise anything
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise UsageError(f"Cannot read {path}: {cause}.") from error
    graphs, nodes = (len(re.findall(rb"<(?:\w+:)?%b[\s/>]" % tag, content)) for tag in (b"graph", b"node"))
    if graphs > 1 and nodes > len(graph):
        notes.append(
            f"{path.name} holds {graphs} graphs, and only the first is read: {len(graph):,} of the {nodes:,} nodes. "
            "To use another, save it in a file of its own."
        )
    return graph


def _plain_gexf(content: bytes, options: TableOptions, notes: list[str]) -> bytes:
    """In the one namespace that every NetworkX knows, and with one value for each attribute."""
    root = ElementTree.fromstring(content)
    namespace = root.tag.removesuffix("gexf")
    for element in root.iter():
        element.tag = _GEXF + element.tag.removeprefix(namespace) if element.tag.startswith(namespace) else element.tag
    for graph in root.iter(f"{_GEXF}graph"):
        graph.set("timeformat", "string")
    for attributes in root.iter(f"{_GEXF}attributes"):
        attributes.set("mode", "static")
    for value in root.iter(f"{_GEXF}attvalue"):
        value.attrib.setdefault("for", value.get("id", ""))  # as version 1.0 calls it
    weights = {name_key(options.weight_column)} if options.weight_column else set(WEIGHTS)
    ignored = set(map(name_key, listed(options.ignore_columns)))
    for name in sorted((_changing(root, "node") - ignored) | (_changing(root, "edge") & weights)):
        raise ValueError(
            f"attributes that change over time are not read, and '{name}' does. {_AS_TABLES}, for one moment. "
            "dataset.ignore_columns leaves out a node's attribute"
        )
    _choose_labels(root, options, notes)
    return ElementTree.tostring(root)


def _choose_labels(root: ElementTree.Element, options: TableOptions, notes: list[str]) -> None:
    """NetworkX gives the name that a drawing shows as `label`, even in place of an attribute that is called so."""
    declared = {one.get("title", ""): one for one in root.iterfind(".//{*}attributes[@class='node']/*")}
    nodes = list(root.iter(f"{_GEXF}node"))
    if (label := declared.get("label")) is not None:
        for node in nodes:
            given = (one.get("value") for one in node.iterfind("{*}attvalues/*") if one.get("for") == label.get("id"))
            node.set("label", next(given, label.findtext("{*}default")) or "")
    elif not options.label_column and {"class", "labels"} & set(map(name_key, declared)):
        shown = [node.attrib.pop("label", None) not in (None, node.get("id")) for node in nodes]
        if any(shown):
            notes.append("GEXF's label is the name that a drawing shows, and is not used. See --label_column.")


def _changing(root: ElementTree.Element, kind: str) -> set[str]:
    """The attributes of which some node or edge has several values."""
    titles = {one.get("id"): one.get("title", "") for one in root.iterfind(f".//{{*}}attributes[@class='{kind}']/*")}
    found = set[str]()
    for values in root.iterfind(f".//{{*}}{kind}/{{*}}attvalues"):
        pairs = {(one.attrib["for"], one.get("value")) for one in values}
        found.update(name_key(titles.get(key, key)) for key, _ in pairs - dict(pairs).items())
    return found


def _gml(text: str) -> Any:
    graph = nx.parse_gml(re.sub(r"(?m)^\s*graph\s*\[", "graph [ multigraph 1 ", text, count=1), label=None)
    names = nx.get_node_attributes(graph, "label")  # there, the usual place for a node's name
    return nx.relabel_nodes(graph, names) if len(set(names.values())) == len(graph) else graph


def _pajek(text: str) -> Any:
    text = re.sub(r"(?m)^\s*(%.*)?\n", "", re.sub(r"\r\n?", "\n", text) + "\n")
    text = re.sub(r"(?im)^\*(arcs|edges)(list)?\s*(?=\*|\Z)", "", text)  # Pajek writes empty sections too
    sections = " ".join(re.findall(r"(?m)^\*(?!network)(\w+)", text.lower()))
    if not (match := re.search(r"(?im)^\*vertices\s+(\d+)\s+\d+[ \t]+\S", text)) or not re.fullmatch(
        "vertices (arcs|edges|matrix)", sections
    ):
        raise ValueError(f"a Pajek file is read if it has named vertices and one list of edges or arcs. {_AS_TABLES}")
    graph = _with_nodes(nx.parse_pajek(text), int(match[1]))
    for values in graph.nodes.values():
        for name in ("id", "x", "y", "shape"):  # of the drawing
            values.pop(name, None)
    return graph


def _node_link(text: str) -> Any:
    data = json.loads(text)
    if not isinstance(data, dict) or not isinstance(data.get("nodes"), list) or not {"links", "edges"} & data.keys():
        raise ValueError(f"JSON is read as NetworkX's node_link_data writes it, with nodes and edges. {_AS_TABLES}")
    edges = data.get("edges", data.get("links"))  # the name depends on NetworkX's version
    graph = nx.node_link_graph({**data, "edges": edges, "links": edges, "multigraph": True})
    return _with_nodes(graph, len(data["nodes"]))


def _with_nodes(graph: Any, count: int) -> Any:
    if len(graph) != count:
        cause = "two nodes have the same name" if len(graph) < count else "an edge names a node that is not listed"
        raise ValueError(f"it lists {count:,} nodes and has {len(graph):,}, since {cause}")
    return graph
