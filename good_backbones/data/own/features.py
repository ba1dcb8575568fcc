"""Turn columns into features, by a description that is saved with the run and applies to other tables too."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ...errors import UsageError, first_few
from ..columns import Feature, rescale, signed_log
from ..columns import source_columns as source_columns
from ..notes.outliers import LARGEST_VALUE
from .cells import matching as matching
from .nodes import TableRows, Values
from .options import TableOptions
from .table import quoted
from .tags import tags_of
from .texts import describe_text, encode_text

log = logging.getLogger(__name__)

MOSTLY_ZERO = 0.85
"""From this share of zeros on, a column is not centred, so that a bag of words stays sparse."""
HEAVY_TAIL = 100
"""A column whose largest value is this many times the typical one is put on a logarithmic scale."""
_DENSE_CATEGORIES = 64


def describe_all(nodes: TableRows, columns: Mapping[str, Values], train: np.ndarray) -> list[Feature]:
    options = nodes.options
    if options.text_model and options.max_words:
        raise UsageError("dataset.max_words applies to TF-IDF, and not to dataset.text_model. Leave one out.")
    if (options.text_model or options.max_words) and not any(column.kind == "text" for column in columns.values()):
        option = "text_model" if options.text_model else "max_words"
        raise UsageError(f"dataset.{option} applies to free text, and none was found. Name it in dataset.text_columns.")
    return describe_columns(options, columns, train)


def describe_columns(options: TableOptions, columns: Mapping[str, Values], train: np.ndarray) -> list[Feature]:
    return [
        describe_text(name, column.values[train], options)
        if column.kind == "text"
        else describe(name, column, train, options.scale_features is not False)
        for name, column in columns.items()
    ]


def describe(name: str, column: Values, train: np.ndarray, scaled: bool) -> Feature:
    """Statistics come from the training nodes, so that nothing about the test nodes enters the model."""
    if column.kind == "category":
        return {"column": name, "kind": column.kind, "categories": list(column.categories)}
    if column.kind == "tags":
        return {"column": name, "kind": column.kind, "width": len(column.categories), "words": list(column.categories)}
    present = column.values[~column.missing]
    known = column.values[train & ~column.missing]
    known = known if len(known) else present
    fills = {"mean": float(known.mean()), "median": float(np.median(known)), "zero": 0.0}
    feature = {"column": name, "kind": column.kind, "fills": fills, "log": False, "centre": 0.0, "scale": 1.0}
    if not scaled or ((present == 0) | (present == 1)).all():
        return feature
    known = known if np.ptp(known) else present
    sizes = np.abs(known[known != 0])
    if logarithmic := column.kind != "date" and bool(sizes.max() > HEAVY_TAIL * max(np.median(sizes), 1)):
        known = signed_log(known)
    if len(sizes) <= (1 - MOSTLY_ZERO) * len(known):
        return {**feature, "log": logarithmic, "scale": float(np.abs(known).max())}
    spread = known.std() if np.ptp(known) else max(abs(known[0]), 1)
    return {**feature, "log": logarithmic, "centre": float(known.mean()), "scale": float(spread)}


def refuse_missing(nodes: TableRows, name: str, column: Values, can_ignore: bool) -> None:
    if nodes.options.fill_missing is None and (missing := column.missing).any():
        cause = f"the value is missing ({missing.sum():,} in this column). Give --fill_missing mean, median or zero"
        remedy = f", or --set dataset.ignore_columns={name}." if can_ignore else "."
        raise nodes.error(missing, nodes.table.column(name), cause + remedy)


def encode(nodes: TableRows, features: Sequence[Feature], columns: Mapping[str, Values]) -> np.ndarray | sp.csr_matrix:
    """The numbers and dates, then the features of texts and tags, and then one feature for each category."""
    numeric = [feature for feature in features if feature["kind"] in ("number", "date", "duration")]
    categorical = [feature for feature in features if feature["kind"] == "category"]
    dense = np.empty((len(nodes), len(numeric)), np.float32, "F")
    for index, feature in enumerate(numeric):
        values = columns[feature["column"]].values
        values = np.where(np.isnan(values), feature["fills"].get(nodes.options.fill_missing, np.nan), values)
        dense[:, index] = _within_float32(nodes, feature, values)
    dense += 0  # -0.0 and 0.0 must give the same fingerprint
    blocks = [dense]
    for one in (feature for feature in features if feature["kind"] in ("text", "tags")):
        texts = columns[one["column"]].values
        blocks.append(
            encode_text(one, texts, nodes.options.offline) if one["kind"] == "text" else _multi_hot(nodes, one, texts)
        )
    blocks += [_one_hot(nodes, feature, columns[feature["column"]]) for feature in categorical]
    sparse, total = (sum(one.shape[1] for one in blocks if sp.issparse(one) or both) for both in (False, True))
    if sparse > max(_DENSE_CATEGORIES, total - sparse):
        return sp.hstack(list(map(sp.csr_matrix, blocks)), format="csr", dtype=np.float32)
    blocks = [block if isinstance(block, np.ndarray) else block.toarray() for block in blocks]
    return np.concatenate(blocks, axis=1, out=np.empty((len(nodes), total), np.float32))


def row_sums(columns: Mapping[str, Values], count: int) -> np.ndarray:
    """The domain `word`: the sum of a node's features before scaling."""
    total = np.zeros(count)
    for column in columns.values():
        values = [len(text.split()) for text in column.values] if column.kind == "text" else column.values
        if column.kind == "tags":
            values = list(map(len, tags_of(column.values.tolist(), column.categories)))
        total += np.where(column.missing, 0, 1 if column.kind == "category" else values)
    return total


def _within_float32(nodes: TableRows, feature: Feature, values: np.ndarray) -> np.ndarray:
    """The scaled values, checked before a cast can turn one into inf."""
    with np.errstate(over="ignore"):
        result = rescale(values, feature)
    if (extreme := np.abs(result) > LARGEST_VALUE).any():
        node = np.flatnonzero(extreme)[nodes.positions[extreme].argmin()]
        cause = (
            f"the value {values[node]:.15g} of {nodes.name(node)} is too large for float32 arithmetic "
            f"({extreme.sum():,} in this column). Correct it, or leave it empty and give --fill_missing."
        )
        raise nodes.error(extreme, nodes.table.column(feature["column"]), cause)
    return result


def _multi_hot(nodes: TableRows, feature: Feature, texts: np.ndarray) -> sp.csr_matrix:
    codes, distinct = pd.factorize(texts)
    places, lists = {tag: at for at, tag in enumerate(feature["words"])}, tags_of(distinct, feature["words"])
    if unseen := sorted({tag for tags in lists for tag in tags} - places.keys()):
        message = "%s, column '%s': the run never saw these tags, which are left out: %s."
        log.warning(message, nodes.table.path, feature["column"], first_few(list(map(quoted, unseen)), 5))
    rows = [sorted({places[tag] for tag in tags if tag in places}) for tags in lists]
    indices, starts = [at for row in rows for at in row], np.cumsum([0, *map(len, rows)])
    return sp.csr_matrix((np.ones(len(indices), np.float32), indices, starts), (len(rows), len(places)))[codes]


def _one_hot(nodes: TableRows, feature: Feature, column: Values) -> sp.csr_matrix:
    known = feature["categories"]
    places = matching(column.categories, known)
    if nodes.options.similar_values == "keep":
        places = np.where(np.isin(column.categories, known), places, -1)
    codes = np.append(places, -1)[column.values]
    if unseen := int(((codes < 0) & ~column.missing).sum()):
        example = quoted(column.categories[int(places.argmin())])
        message = "%s, column '%s': %d %s have a category that the run never saw, such as %s. They get none."
        log.warning(message, nodes.table.path, feature["column"], unseen, nodes.noun, example)
    rows = np.flatnonzero(codes >= 0)
    return sp.csr_matrix((np.ones(len(rows), np.float32), (rows, codes[rows])), shape=(len(codes), len(known)))
