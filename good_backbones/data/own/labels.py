"""Labels, splits and environments from the node table."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...api.dataset import CLASSIFICATION, SPLITS, NodeData, is_labelled, no_labels
from ...errors import UsageError, suggestion
from ..formats.fields import FOR_AMOUNTS
from ..splits.inductive import SPLIT_COLUMN
from .cells import BOOLEANS, PLAIN_NUMBER, Distinct, is_missing, without_point
from .names import LABELS, SPLIT_NAMES, full_split_names
from .nodes import Nodes, Values
from .numbers import YES_OR_NO, number_readings
from .options import listed
from .table import Column, Table, mapped, name_key, quoted

log = logging.getLogger(__name__)

MAX_CLASSES = 10_000
_NOT_CLASSES = "Labels must be classes: group them, or name another column with --label_column."
_NO_LABEL = re.compile(r"un(known|label+ed|classified|assigned)|not (known|label+ed)|no label|missing|tbd|n\.a\.", re.I)
_FOR_TEXT = "Correct it. If it means no label, as a censored value may, name it with --set dataset.unlabelled=TEXT."
_FEWEST_AMOUNTS = 11


def find_labels(nodes: Nodes, free: Mapping[str, Column]) -> list[Column]:
    """The columns that the option names, or else the one of `free` that has a usual name for labels."""
    table, given = nodes.table, nodes.options.label_columns
    if not given and not table.find("label") and (column := replace(table, columns=dict(free)).find(*LABELS)):
        may_be_coordinate = nodes.options.task == CLASSIFICATION or (column is table.find("y") and table.find("x"))
        has_decimals = any(re.fullmatch(r"[-+]?\d*\.\d*[1-9]\d*", cell) for cell in column.texts[:100].to_pylist())
        if not (may_be_coordinate and has_decimals):
            log.warning("%s has no column 'label', so '%s' is taken for the labels.", table.path, column.name)
            return [column]
    return named_labels(table, given or ["label"], nodes.options.task, required=True)


def named_labels(table: Table, names: Sequence[str], task: str, required: bool = False) -> list[Column]:
    """Where a task has several labels, a column of vectors stands for its parts."""
    if task == CLASSIFICATION and len(names) > 1:
        raise UsageError(
            f"Classification has one column of labels, and --label_column names {len(names)}. Give --task multilabel "
            "if they hold yes or no, or --task regression if they hold amounts."
        )
    found: list[Column] = []
    for name in names:
        if task != CLASSIFICATION and (parts := table.parts_of(name)):
            found += parts
        elif required and not table.find(name) and (parts := table.parts_of(name)):
            raise UsageError(
                f"{table.path}: '{name}' holds {len(parts)} values in each row. Give --task multilabel or --task "
                "regression, or for one-hot classes give each row the number of its class."
            )
        elif required or table.find(name):
            found.append(table.column(name, "Name each column of labels with --label_column."))
    for column in (column for column in found if found.count(column) > 1):
        raise UsageError(f"--label_column names '{column.name}' twice.")
    return found


def read_y(nodes: Nodes, columns: Sequence[Column], in_training: bool = False) -> tuple[np.ndarray, tuple[str, ...]]:
    """With the names of the classes, or of the labels."""
    if nodes.options.task != CLASSIFICATION:
        y = no_labels(len(nodes), len(columns))
        for index, column in enumerate(columns):
            y[:, index] = _label_numbers(nodes, column)
            if in_training and np.isnan(y[:, index]).all():
                raise UsageError(f"{nodes.table.path}, column '{column.name}': no node has a label.")
        return y, tuple(column.name for column in columns)
    if not columns:
        return no_labels(len(nodes)), ()
    labels = read_labels(nodes, columns[0])
    if in_training:
        check_classes(nodes, columns[0], labels)
    return labels.values, labels.categories


def _label_numbers(nodes: Nodes, column: Column) -> np.ndarray:
    """Yes and no may stand beside 1 and 0, but not beside other numbers."""
    if given := set(map(without_point, listed(nodes.options.unlabelled))):
        column = Column(column.name, mapped(column.texts, lambda text: "" if without_point(text) in given else text))
    if column.numbers is None:
        distinct, words = Distinct.of(column), {**YES_OR_NO, "1": 1.0, "0": 0.0}
        if all(is_missing(text) or without_point(text).casefold() in words for text in distinct.texts):
            values = np.array([words.get(without_point(text).casefold(), np.nan) for text in distinct.texts])
            return values[distinct.codes[nodes.positions]]
        if (is_word := np.array([text.casefold() in YES_OR_NO for text in distinct.texts])).any():
            stray = ~distinct.missing & [without_point(text).casefold() not in words for text in distinct.texts]
            if distinct.count(stray) <= distinct.count(is_word):
                cause = f"{quoted(distinct.first(stray)[1])} is neither yes nor no. Correct it, or leave it empty."
                raise nodes.table.error(distinct.where(stray), column, cause)
    return nodes.read(column, "number", correct=_FOR_TEXT).values


def read_labels(nodes: Nodes, column: Column) -> Values:
    distinct, path = Distinct.of(column), nodes.table.path
    given = set(map(without_point, listed(nodes.options.unlabelled)))
    texts = ["" if without_point(text) in given else text for text in distinct.texts]
    markers = sorted(text for text in texts if text and is_missing(text))
    others = [without_point(text) for text in texts if not is_missing(text)]
    if markers and all(PLAIN_NUMBER.fullmatch(text) or text.casefold() in BOOLEANS for text in others):
        log.warning("%s: among labels that are numbers, %s is read as no label.", path, quoted(markers[0]))
        texts = ["" if text in markers else text for text in texts]
    elif doubtful := next(iter(markers or _doubtful_labels(set(others))), None):
        remedy = f'If it means no label, give --set "dataset.unlabelled={[doubtful]}".'
        log.warning("%s: the label %s is read as a class. %s", path, quoted(doubtful), remedy)
    return nodes.categories(column, Distinct(distinct.codes, texts), MAX_CLASSES, f"{_NOT_CLASSES} {FOR_AMOUNTS}")


def _doubtful_labels(labels: set[str]) -> list[str]:
    words = sorted(text for text in labels if not PLAIN_NUMBER.fullmatch(text) and text.casefold() not in BOOLEANS)
    if len(words) == 1 < len(labels) - 1 and not any(map(str.isdigit, words[0])):
        return words
    return [*filter(_NO_LABEL.fullmatch, words), *["-1"] * ({"-1", "0"} < labels)]


def _look_like_amounts(labels: Values, sizes: np.ndarray) -> bool:
    """Classes may be numbered in any way, but then most of them have several nodes."""
    readings = number_readings(list(labels.categories))
    numbers = readings[np.isnan(readings).sum(axis=1).argmin()]
    if len(numbers) < _FEWEST_AMOUNTS or not np.isfinite(numbers).all():
        return False
    return bool((numbers % 1).any() or (np.ptp(numbers) > 2 * len(numbers) and np.median(sizes) <= 3))


def check_classes(nodes: Nodes, column: Column, labels: Values) -> None:
    classes, labelled = len(labels.categories), int((~labels.missing).sum())
    where = f"{nodes.table.path}, column '{column.name}'"
    if classes < 2:
        found = f"every label is {quoted(labels.categories[0])}" if classes else "no node has a label"
        raise UsageError(f"{where}: {found}, and training needs two classes or more.")
    sizes = np.bincount(labels.values[~labels.missing], minlength=classes)
    are_amounts = column.levels is None and _look_like_amounts(labels, sizes)
    if classes > max(labelled // 2, 50) or classes == labelled > 10:
        remedy = f"{_NOT_CLASSES} {FOR_AMOUNTS}" if are_amounts or labels.categories[0].isdigit() else _NOT_CLASSES
        raise UsageError(f"{where}: {labelled:,} nodes have {classes:,} different labels. {remedy}")
    if are_amounts:
        nodes.table.notes.append(
            f"The labels in '{column.name}' are {classes:,} different numbers, from {labels.categories[0]} to "
            f"{labels.categories[-1]}, and each is taken for a class. {FOR_AMOUNTS}"
        )
    elif (alone := np.flatnonzero(sizes == 1)).size:
        log.warning("%s: only one node has the label %s. Is it misspelt?", where, quoted(labels.categories[alone[0]]))


def with_own_split(graph: NodeData, nodes: Nodes, column: Column) -> NodeData:
    distinct = Distinct.of(column)
    names = np.array(["" if is_missing(text) else SPLIT_NAMES.get(name_key(text), "?") for text in distinct.texts])
    if (names == "?").any():
        position, text = distinct.first(names == "?")
        hint = suggestion(text, ["val", "test", *SPLITS])
        cause = f"{quoted(text)} is not the name of a split. {hint}"
        raise nodes.table.error(distinct.where(names == "?"), column, cause)
    splits = np.array(full_split_names(names.tolist()))
    if {name[:3] for name in splits[names != splits]} & {name[:3] for name in names}:
        position, text = distinct.first(np.isin(names, ["val", "test"]))
        raise nodes.table.error(position, column, f"{quoted(text)} could be ID or OOD. Put id_ or ood_ before it.")
    codes, labelled = distinct.codes[nodes.positions], is_labelled(graph.y)
    if left_out := int(((splits != "")[codes] & ~labelled).sum()):
        log.warning("%s: %d nodes have a split and no label, so they are not scored.", nodes.table.path, left_out)
    masks = {split: mask for split in SPLITS if (mask := (splits == split)[codes] & labelled).any()}
    for needed, wanted in (({"train"}, "train"), ({"id_val", "ood_val"}, "val")):
        if not needed & masks.keys():
            raise UsageError(
                f"{nodes.table.path}, column '{column.name}': no labelled node is in the split '{wanted}'. "
                "Put some there, or give --shift_type to have a split made."
            )
    return replace(graph, masks=masks, columns={SPLIT_COLUMN: splits[codes]} if left_out else {})


def read_environments(nodes: Nodes, column: Column, train: np.ndarray) -> np.ndarray:
    environments = nodes.read(column, "category")
    if (without := environments.missing & train).any():
        cause = f"a training node has no environment ({without.sum()} in all). Fill it in, or ignore the column with "
        raise nodes.error(without, column, f"{cause}--set dataset.ignore_columns={column.name}.")
    return np.where(train, environments.values, -1)


def read_masks(nodes: Nodes, column: Column, y: np.ndarray) -> dict[str, np.ndarray]:
    """Kept for released programs."""
    return dict(with_own_split(NodeData(np.zeros((len(y), 0)), np.zeros((2, 0), np.int64), y), nodes, column).masks)
