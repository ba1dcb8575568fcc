"""From a path or an object to a data set with its split."""

from collections.abc import Mapping
from dataclasses import fields, replace
from functools import partial
from typing import Annotated, Any, Literal

from ...api.dataset import CLASSIFICATION, Dataset, Metric
from ...api.options import ADDED, Count
from ...config.levels import holds_whole_graphs
from ...errors import UsageError
from ..edges import RepeatedEdges
from .options import DateOrder, DecimalMark, Fill, Names, Shift, SimilarValues, TableOptions


def read_own_graph(
    source: Any,
    encoding: Mapping[str, Any] | None = None,
    known_graph: Any = None,
    *,
    domain: str | None = None,
    shift_type: str | None = None,
    split_seed: int = 0,
    train_on: Literal["low", "high"] | None = None,
    val_domains: Names = None,
    test_domains: Names = None,
    metric: Metric | None = None,
    directed: bool | None = None,
    repeated_edges: RepeatedEdges | None = None,
    label_column: str | list[str] | None = None,
    id_column: str | None = None,
    fill_missing: Fill | None = None,
    ignore_columns: Names = None,
    category_columns: Names = None,
    max_categories: Count | None = None,
    scale_features: bool | None = None,
    unlabelled: Names = None,
    similar_values: SimilarValues | None = None,
    decimal: DecimalMark | None = None,
    date_order: DateOrder | None = None,
    text_encoding: str | None = None,
    skip_missing_domain: Annotated[bool, ADDED] = False,
    edge_columns: Annotated[Names, ADDED] = None,
    weight_column: Annotated[str | None, ADDED] = None,
    text_columns: Annotated[Names, ADDED] = None,
    text_model: Annotated[str | None, ADDED] = None,
    max_words: Annotated[Count | None, ADDED] = None,
    count_from: Annotated[Literal[0, 1] | None, ADDED] = None,
    edge_features: Annotated[Names, ADDED] = None,
    task: Annotated[str | None, ADDED] = None,
    smiles_column: Annotated[str | None, ADDED] = None,
    feature_columns: Annotated[Names, ADDED] = None,
    offline: bool = False,
    earlier_rules: bool = False,
) -> Dataset:
    """Your own graph, molecules or whole graphs: tables, a file of a graph or of arrays, or an object in Python.

    With the `encoding` of an earlier data set, which is empty if that was not made from tables, the graph is read for
    prediction: it gets that data set's features and no split, and needs no labels. Its edges may then name the nodes
    that `known_graph()` loads.
    """
    task = task or CLASSIFICATION
    given = locals()
    options = TableOptions(**{option.name: given[option.name] for option in fields(TableOptions)})
    shift = Shift(**{option.name: given[option.name] for option in fields(Shift)})
    shift = replace(shift, shift_type=shift_type or (domain and "covariate"))

    # Here, so that listing the data sets does not load pandas.
    from ..whole.reader import WholeGraphs, read_whole_graphs
    from .arrays import array_suffix, name_of, read_arrays, split_arrays
    from .parsed import parsed_once
    from .sources import holds_tables
    from .tabular import read_tables, read_tables_like

    is_whole = isinstance(source, WholeGraphs) or holds_whole_graphs(source)
    if is_whole and encoding is not None and "graphs" not in encoding:
        raise UsageError(
            f"The run was trained on the nodes of a graph, and {name_of(source)} is read as molecules or other whole "
            "graphs. Give the folder with nodes.csv and edges.csv, or in Python the pair (nodes, edges) or one Data."
        )
    is_whole = is_whole or "graphs" in (encoding or {})
    is_tables = is_whole or holds_tables(source)
    if (is_tables or array_suffix(source) != ".mat") and count_from is not None:
        raise UsageError(f"dataset.count_from applies to a .mat file, not to {name_of(source)}. Leave it out.")
    if is_whole:
        dataset = read_whole_graphs(source, options, shift, directed, repeated_edges, encoding)
    elif not is_tables:
        replace(options, edge_features=None).refuse_for(name_of(source))
        dataset = read_arrays(
            source, directed, repeated_edges, encoding is None, shift, count_from, task, edge_features
        )
        dataset = split_arrays(dataset, shift, name_of(source)) if encoding is None else dataset
    elif encoding is None:
        settings = (shift, directed, repeated_edges)
        dataset = parsed_once(source, options, settings, partial(read_tables, source, options, *settings))
    elif encoding:
        parse = partial(read_tables_like, source, options, encoding, repeated_edges, known_graph)
        is_forced = getattr(known_graph, "is_forced", False)
        dataset = parse() if is_forced else parsed_once(source, options, (encoding, repeated_edges), parse)
    else:
        raise UsageError(
            f"The run was not trained on tables, so nothing says which columns of {name_of(source)} are its "
            "features. Give the graph as arrays: an .npz or .pt file, or a PyG Data."
        )
    return replace(dataset, metric=metric) if metric else dataset
