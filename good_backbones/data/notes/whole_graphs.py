"""What is particular to a split of whole graphs."""

from collections.abc import Iterator

import numpy as np

from ...api.dataset import CLASSIFICATION, SPLITS, Dataset
from ...errors import first_few
from ..rows import Rows
from ..whole.molecules import canonical_smiles

FEW_POSITIVES = 10
_NAMES_SHOWN = 5


def duplicate_molecules(dataset: Dataset) -> Iterator[str]:
    """The same molecule, however its SMILES is spelt."""
    if any(graph.packed is None or graph.packed.smiles is None for graph in dataset.graphs):
        return
    names = [canonical_smiles(graph.packed.smiles) for graph in dataset.graphs]  # type: ignore[union-attr,arg-type]
    known, found = set(names[0][dataset.graphs[0].masks["train"]]) - {""}, []
    for graph, texts in zip(dataset.graphs, names, strict=True):
        masks = {"ood_test": np.ones(len(texts), bool)} if graph.is_target else graph.masks
        for split in (split for split in SPLITS[1:] if split in masks):
            if copies := [text for text in texts[masks[split]] if text in known]:
                found.append(f"{len(copies):,} of the {masks[split].sum():,} in {split}")
                example = copies[0]
    if found:
        yield (
            f"Some molecules are in training too: {', '.join(found)}, such as {example[:80]}. "
            "Scores on those are too good."
        )


def few_positives(dataset: Dataset) -> Iterator[str]:
    """Of either class, where a label is yes or no."""
    is_binary = dataset.task == CLASSIFICATION and dataset.num_classes == 2
    if not (is_binary or dataset.task == "multilabel"):
        return
    found = []
    for split, rows in ((split, Rows.of_split(dataset, split)) for split in SPLITS):
        if not rows:
            continue
        noes, yeses = ((rows.y.reshape(len(rows), -1) == value).sum(axis=0) for value in (0, 1))
        rare = np.flatnonzero(np.minimum(noes, yeses) < FEW_POSITIVES)
        if is_binary and len(rare):
            found.append(
                f"{split} has {min(noes[0], yeses[0])} of class '{dataset.class_names[int(yeses[0] < noes[0])]}'"
            )
        elif len(rare):
            found.append(f"in {split} for {first_few([repr(dataset.class_names[at]) for at in rare], _NAMES_SHOWN)}")
    if found:
        yield f"There are few positives or negatives, under {FEW_POSITIVES}, so scores are noisy: {'; '.join(found)}."
