"""`good_backbones.describe`, and what it returns."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from ..config import resolve_flags
from ..config.objects import take_objects
from ..display import Block, Displayed, Grid
from ..errors import first_few
from . import loading
from .describe import describe as facts_of

if TYPE_CHECKING:
    import pandas as pd

_CLASSES_SHOWN = 10
_COLUMNS_SHOWN = 20

Summary = dict[str, Any]
"""Of a set of nodes: `nodes`, `class_counts`, `mean_degree`, `homophily`, and perhaps `domain_values`."""


@dataclass(frozen=True)
class Description(Displayed):
    name: str
    domain: str | None
    shift_type: str | None
    format: int
    nodes: int
    class_counts: list[int]
    mean_degree: float
    homophily: float | None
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
    environments: dict[str, Summary]
    graphs: list[dict[str, Any]]
    inductive: dict[str, dict[str, int]] | None
    notes: list[str]
    warnings: list[str]
    """The notes, under their earlier name."""
    domain_values: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """What `goodb data describe --json` prints."""
        return {key: value for key, value in asdict(self).items() if key != "domain_values" or value is not None}

    def to_frame(self) -> "pd.DataFrame":
        """A row for each split, with the nodes of each class under `n_CLASS`."""
        import pandas as pd

        rows = [
            {
                "split": split,
                **{key: value for key, value in one.items() if key != "class_counts"},
                **{f"n_{name}": count for name, count in zip(self.class_names, one["class_counts"], strict=True)},
            }
            for split, one in self.by_split.items()
        ]
        return pd.DataFrame(rows)

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [*self._heading(), "", self._split_table()]
        if self.classes > _CLASSES_SHOWN:
            blocks.append(f"These are the {_CLASSES_SHOWN} largest classes; --json has all.")
        if len(self.graphs) > 1:
            blocks += ["", Grid(("Graph", "Nodes", "Edges", "Scored"), list(map(_graph_row, self.graphs)), 1)]
        return [*blocks, *(f"Warning: {note}" for note in self.notes)]

    def _heading(self) -> Iterator[str]:
        facts = [
            "synthetic" if self.info.get("synthetic") else None,
            " ".join(filter(None, (self.domain, self.shift_type))),
            *(f"{self.info[key]} {key}" for key in ("split", "edges") if key in self.info),
            "inductive" if self.inductive else None,
        ]
        yield self.name + (f" ({', '.join(filter(None, facts))})" if any(facts) else "")
        sizes = {key: getattr(self, key) for key in ("nodes", "unlabelled", "edges", "features", "classes")}
        yield f"{', '.join(f'{size:,} {key}' for key, size in sizes.items() if size)}; scored by {self.metric}"
        if columns := [name + f" ({count})" * (count > 1) for name, count in self.feature_columns.items()]:
            yield f"Features: {first_few(columns, _COLUMNS_SHOWN)}"
        if self.inductive:
            seen = (
                f"{split} {one['nodes']:,} nodes and {one['edges']:,} edges" for split, one in self.inductive.items()
            )
            yield f"The graph grows: {'; '.join(seen)}. Degree and homophily below are those of the whole graph."

    def _split_table(self) -> Grid:
        training = {f"  env {name}": one for name, one in self.environments.items()}
        largest = sorted(sorted(range(self.classes), key=lambda index: -self.class_counts[index])[:_CLASSES_SHOWN])
        texts = ["Split", *([] if self.domain_values is None else [str(self.domain)])]
        rows = [
            [
                *(name, one.get("domain_values", ""))[: len(texts)],
                f"{one['nodes']:,}",
                f"{one['mean_degree']:.1f}",
                "" if one["homophily"] is None else f"{one['homophily']:.2f}",
                str(sum(map(bool, one["class_counts"]))),
                *(f"{100 * one['class_counts'][index] / one['nodes']:.1f}" for index in largest),
            ]
            for name, one in {"train": self.by_split["train"], **training, **self.by_split}.items()
        ]
        classes = [f"% {self.class_names[index]}" for index in largest]
        return Grid([*texts, "Nodes", "Degree", "Homophily", "Classes", *classes], rows, len(texts))


def describe(dataset: Any = None, **flags: Any) -> Description:
    """A data set and its split, before any training. The keywords are the flags of `goodb data describe`."""
    flags, objects = take_objects({"dataset": dataset, **flags})
    config = resolve_flags(flags)
    loaded = loading.load_dataset(config, objects.get("dataset"), objects.get("target"))
    domain = config.data.domain
    return Description(config.dataset_name, domain, config.data.shift_type, **facts_of(loaded, domain))


def _graph_row(graph: dict[str, Any]) -> list[str]:
    scored = ", ".join(f"{size:,} {split}" for split, size in graph["splits"].items())
    name = graph["name"] + " (target)" * graph["is_target"]
    return [name, f"{graph['nodes']:,}", f"{graph['edges']:,}", scored or "none"]
