"""The checks of a data set."""

from ..api.dataset import Dataset
from ..config import OWN_GRAPH, Config
from ..data.checks import fingerprint
from ..data.loading import dataset_root, load_dataset
from ..data.notes.leaks import label_leak
from ..devices import seed_all
from ..errors import UsageError
from .common import CannotCheck, require


def valid(config: Config) -> None:
    """The loader accepts its shapes, values, labels and splits."""
    _load(config)


def repeatable(config: Config) -> None:
    """Two loads give the same data."""
    fingerprints = set()
    for seed in (0, 1):
        seed_all(seed, "dataset")
        fingerprints.add(fingerprint(_load(config)))
    require(len(fingerprints) == 1, "Two loads differ. Draw from a generator seeded with the argument split_seed.")


def labels_not_in_features(config: Config) -> None:
    """No feature is a copy of the label, in any code or one-hot."""
    leak = label_leak(_load(config))
    require(leak is None, str(leak))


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
