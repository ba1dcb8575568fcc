"""What other tools call the parts of a graph."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...api.dataset import SPLITS

IDS = ("id", "node_id", "nodeid")
LABELS = ("label", "labels", "class", "y")
WEIGHTS = ("weight", "edge_weight", "weights", "edge_weights")
SPLIT_NAMES = {
    **{split: split for split in SPLITS},
    **dict.fromkeys(("train", "training", "id_train"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}

_ENDS = (
    *(("source", other) for other in ("target", "destination", "dest")),
    *(("src", other) for other in ("dst", "tgt", "trg", "dest", "target")),
    *(("sender", "receiver"), ("sender", "recipient"), ("senders", "receivers"), ("origin", "destination")),
    *(("from", "to"), ("start", "end"), ("head", "tail"), ("citing", "cited"), ("row", "col"), ("u", "v"), ("1", "2")),
)
_AROUND_AN_END = re.compile(r"((?:node|vertex|id|edge)?_?)(.+?)(_?(?:node|vertex)?_?(?:id|idx|index|name|key)?s?)")
_MASK = re.compile(
    rf"(is_|in_|mask_|idx_)?({'|'.join(SPLIT_NAMES)})_?(masks?|set|split|idx|index|indices|ids?|nids?|nodes)?_?(\d*)"
)
_INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f]|\x1b\\[[0-9;]*m")


class Mask(NamedTuple):
    split: str
    is_certain: bool
    """Whether the name can mean nothing else, as train_mask and unlike train."""
    number: int | None
    """Among several splits."""


def clean(text: str) -> str:
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).strip()


def name_key(name: str) -> str:
    """Column names are the same whatever their case, padding, and spaces or dashes for underscores."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", clean(name)).casefold())


def bare_key(name: str) -> str:
    """Without the marks of Neo4j, Neptune and NumPy, as in paperId:ID(Paper), year:int, ~from and #id."""
    key, _, kind = re.sub(r"(?<=id)\(.*\)$", "", name_key(name)).partition(":")
    return kind if kind in ("id", "start_id", "end_id", "label") else key.lstrip("~_#")


def is_row_index(name: str) -> bool:
    """What pandas calls an index that was saved without a name, however often it was read and saved again."""
    return re.fullmatch(r"unnamed:_0(\.\d+)*(_[xy])?|_index_level_\d+_", name_key(name)) is not None


def end_pairs(names: Iterable[str]) -> list[tuple[str, str]]:
    """The pairs of names that say which end of an edge each is, such as FromNodeId and ToNodeId."""
    by_key = {bare_key(name): name for name in names}
    return [
        (name, by_key[other])
        for first, second in _ENDS
        for key, name in by_key.items()
        if key == first or ((parts := _AROUND_AN_END.fullmatch(key)) and parts[2] == first)
        if (other := second.join(key.rsplit(first, 1) if len(first) == 1 else key.split(first, 1))) in by_key
        and not key.isdigit()
    ]


def as_mask(name: str) -> Mask | None:
    if not (match := _MASK.fullmatch(bare_key(name))):
        return None
    return Mask(SPLIT_NAMES[match[2]], "mask" in match[0], int(match[4]) if match[4] else None)


def full_split_names(names: Sequence[str]) -> list[str]:
    """As in GOOD, plain val and test are the OOD sets where there are ID sets beside them."""
    prefix = "ood_" if {"id_val", "id_test"} & set(names) else "id_"
    return [prefix + name if name in ("val", "test") else name for name in names]
