"""`good_backbones.describe`, and what it returns."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from ..api.dataset import CLASSIFICATION
from ..config import resolve_flags
from ..config.objects import take_objects
from ..display import Block, Displayed, Grid
from ..errors import first_few
from . import loading
from .describe import describe as facts_of
from .describe import row_count

if TYPE_CHECKING:
    import pandas as pd

_CLASSES_SHOWN = 10
_COLUMNS_SHOWN = 20
_LABELS_BY_SPLIT = 4
_BY_SPLIT = ("count", "mean", "std")

Summary = dict[str, Any]
"""Of a set of nodes: `nodes`, `class_counts`, `mean_degree`, `homophily`, and perhaps `domain_values`, `labels`."""


@dataclass(frozen=True)
class Description(Displayed):
    name: str
    domain: str | None
    shift_type: str | None
    format: int
    nodes: int
    class_counts: list[int]
    mean_degree: float
    """The mean out-degree."""
    homophily: float | None
    """Of the edges between labelled nodes, the share within one class."""
    edges: int
    features: int
    feature_columns: dict[str, int]
    """How many features each column of a table became."""
    classes: int
    class_names: list[str]
    unlabelled: int
    metric: str
    info: dict[str, Any]
    splits: dict[str, int | None]
    """The sizes. That of a split which the data set lacks is None."""
    by_split: dict[str, Summary]
    """The same statistics for each split. `environments` has them for each training environment."""
    environments: dict[str, Summary]
    graphs: list[dict[str, Any]] | int
    """The sizes of each. Where whole graphs have the labels, their number, which the summaries then have too."""
    inductive: dict[str, dict[str, int]] | None
    notes: list[str]
    warnings: list[str]
    """The notes, under their earlier name."""
    domain_values: str | None = None
    task: str = CLASSIFICATION
    labels: dict[str, dict[str, Any]] | None = None
    """In place of classes: each label's `count`, `missing`, `binary`, `mean`, `std`, `min` and `max`."""
    edge_features: int | None = None
    edge_feature_columns: dict[str, int] | None = None

    def to_dict(self) -> dict[str, Any]:
        """What `goodb data describe --json` prints."""
        optional = ("domain_values", "labels", "edge_features", "edge_feature_columns")
        return {key: value for key, value in asdict(self).items() if key not in optional or value is not None}

    def to_frame(self) -> "pd.DataFrame":
        """A row for each split, with the nodes of each class under `n_CLASS`, or with `mean_LABEL` and the like."""
        import pandas as pd

        rows = [
            {
                "split": split,
                **{key: value for key, value in one.items() if key not in ("class_counts", "labels")},
                **{f"{key}_{name}": label[key] for name, label in one.get("labels", {}).items() for key in _BY_SPLIT},
                **{f"n_{name}": count for name, count in zip(self.class_names, one["class_counts"], strict=True)},
            }
            for split, one in self.by_split.items()
        ]
        return pd.DataFrame(rows)

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [*self._heading(), "", self._split_table()]
        if self.classes > _CLASSES_SHOWN:
            blocks.append(f"These are the {_CLASSES_SHOWN} largest classes; --json has all.")
        if self.labels:
            rows = [_label_row(*label) for label in self.labels.items()]
            blocks += ["", Grid(("Label", self._rows, "Missing", "Values", "Range"), rows[:_COLUMNS_SHOWN], 1)]
            blocks += [f"These are the first {_COLUMNS_SHOWN} labels; --json has all."] * (len(rows) > _COLUMNS_SHOWN)
        if isinstance(self.graphs, list) and len(self.graphs) > 1:
            blocks += ["", Grid(("Graph", "Nodes", "Edges", "Scored"), list(map(_graph_row, self.graphs)), 1)]
        return [*blocks, *(f"Warning: {note}" for note in self.notes)]

    @property
    def _rows(self) -> str:
        return "Nodes" if isinstance(self.graphs, list) else "Graphs"

    def _heading(self) -> Iterator[str]:
        facts = [
            "synthetic" if self.info.get("synthetic") else None,
            " ".join(filter(None, (self.domain, self.shift_type))),
            *(f"{self.info[key]} {key}" for key in ("split", "edges") if key in self.info),
            "inductive" if self.inductive else None,
        ]
        yield self.name + (f" ({', '.join(filter(None, facts))})" if any(facts) else "")
        keys = ("nodes", "unlabelled") if self._rows == "Nodes" else ("graphs", "unlabelled", "nodes")
        sizes = {key: getattr(self, key) for key in (*keys, "edges", "features", "classes")}
        sizes["edge features"] = self.edge_features
        sizes["labels" if len(self.labels or ()) > 1 else "label"] = len(self.labels or ())
        scored = f"{self.task}, " * bool(self.labels) + f"scored by {self.metric}"
        yield f"{', '.join(f'{size:,} {key}' for key, size in sizes.items() if size)}; {scored}"
        for title, counts in (("Features", self.feature_columns), ("Edge features", self.edge_feature_columns or {})):
            if columns := [name + f" ({count})" * (count > 1) for name, count in counts.items()]:
                yield f"{title}: {first_few(columns, _COLUMNS_SHOWN)}"
        if self.inductive:
            seen = (
                f"{split} {one['nodes']:,} nodes and {one['edges']:,} edges" for split, one in self.inductive.items()
            )
            yield f"The graph grows: {'; '.join(seen)}. Degree and homophily below are those of the whole graph."

    def _split_table(self) -> Grid:
        training = {f"  env {name}": one for name, one in self.environments.items()}
        largest = sorted(sorted(range(self.classes), key=lambda index: -self.class_counts[index])[:_CLASSES_SHOWN])
        texts = ["Split", *([] if self.domain_values is None else [str(self.domain)])]
        labels = dict(list((self.labels or {}).items())[:_LABELS_BY_SPLIT])
        of_nodes = self._rows == "Nodes"

        def about_labels(one: Summary) -> list[str]:
            if labels:
                return [_label_values(one["labels"][name], whole["binary"]) for name, whole in labels.items()]
            return [
                *["" if one["homophily"] is None else f"{one['homophily']:.2f}"] * of_nodes,
                str(sum(map(bool, one["class_counts"]))),
                *(f"{100 * one['class_counts'][index] / row_count(one):.1f}" for index in largest),
            ]

        rows = [
            [
                *(name, one.get("domain_values", ""))[: len(texts)],
                f"{row_count(one):,}",
                f"{one['mean_degree'] if of_nodes else one['nodes'] / one['graphs']:.1f}",
                *about_labels(one),
            ]
            for name, one in {"train": self.by_split["train"], **training, **self.by_split}.items()
        ]
        headings = labels or [
            *["Homophily"] * of_nodes,
            "Classes",
            *(f"% {self.class_names[index]}" for index in largest),
        ]
        return Grid([*texts, self._rows, "Degree" if of_nodes else "Mean size", *headings], rows, len(texts))


def describe(dataset: Any = None, **flags: Any) -> Description:
    """A data set and its split, before any training. The keywords are the flags of `goodb data describe`."""
    flags, objects = take_objects({"dataset": dataset, **flags})
    config = resolve_flags(flags)
    loaded = loading.load_dataset(config, objects.get("dataset"), objects.get("target"))
    domain = config.data.domain
    return Description(config.dataset_name, domain, config.data.shift_type, **facts_of(loaded, domain))


def _label_values(label: dict[str, Any], is_binary: bool) -> str:
    if not label["count"]:
        return ""
    return f"{label['mean']:.1%} yes" if is_binary else f"{label['mean']:.4g} ± {label['std']:.4g}"


def _label_row(name: str, label: dict[str, Any]) -> list[str]:
    values, span = _label_values(label, label["binary"]), f"{label['min']:.6g} to {label['max']:.6g}"
    return [name, f"{label['count']:,}", f"{label['missing']:,}", values, span]


def _graph_row(graph: dict[str, Any]) -> list[str]:
    scored = ", ".join(f"{size:,} {split}" for split, size in graph["splits"].items())
    name = graph["name"] + " (target)" * graph["is_target"]
    return [name, f"{graph['nodes']:,}", f"{graph['edges']:,}", scored or "none"]
