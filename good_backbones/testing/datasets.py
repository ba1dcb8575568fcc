"""The checks of a data set."""

import numpy as np
import scipy.sparse as sp

from ..api.dataset import UNLABELLED, Dataset
from ..config import OWN_GRAPH, Config
from ..data.checks import fingerprint
from ..data.loading import dataset_root, load_dataset
from ..errors import UsageError
from ..training.devices import seed_all
from .common import CannotCheck, require


def valid(config: Config) -> None:
    """Loading refuses bad shapes, values, labels and splits."""
    _load(config)


def repeatable(config: Config) -> None:
    fingerprints = set()
    for seed in (0, 1):
        seed_all(seed, "dataset")
        fingerprints.add(fingerprint(_load(config)))
    require(len(fingerprints) == 1, "Two loads differ. Draw from a generator seeded with the argument split_seed.")


def labels_not_in_features(config: Config) -> None:
    for graph in _load(config).graphs:
        labelled = graph.y != UNLABELLED
        y = graph.y[labelled]
        if len(np.unique(y)) < 2:
            continue
        x = graph.x[labelled]
        # A column that equals y has y's sum, which finds the few to compare without making sparse features dense.
        for column in np.flatnonzero(np.asarray(x.sum(axis=0, dtype=np.float64)).ravel() == y.sum()):
            values = sp.csr_matrix(x[:, [column]]).toarray()[:, 0]
            require(not np.array_equal(values, y), f"Feature {column} is the label.")


def _load(config: Config) -> Dataset:
    try:
        return load_dataset(config)
    except UsageError as error:
        if config.dataset.name != OWN_GRAPH and _factory_refuses(config):
            raise CannotCheck(str(error)) from error
        raise


def _factory_refuses(config: Config) -> bool:
    """That means missing files or flags, not a faulty data set."""
    try:
        config.dataset.build(root=dataset_root(config), offline=True)
    except UsageError:
        return True
    return False


CHECKS = (valid, repeatable, labels_not_in_features)
