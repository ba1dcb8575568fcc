"""Free text as TF-IDF features, or as the embeddings of a sentence model."""

import hashlib
import json
import logging
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from ...errors import DataAbsent, UsageError
from ..cache import cached_arrays
from ..columns import Feature
from .options import TableOptions

log = logging.getLogger(__name__)

MAX_WORDS = 2000
_FEWEST_WORDS = 3
_PROBE = "A graph has nodes and edges."
_PROBE_VALUES = 8


def is_prose(texts: list[str]) -> bool:
    sample = [text for text in texts[:: len(texts) // 200 + 1] if text]
    words = [sum(any(map(str.isalpha, word)) for word in text.split()[:20]) for text in sample]
    return bool(np.median(words or [0]) >= _FEWEST_WORDS)


def describe_text(name: str, training: np.ndarray, options: TableOptions) -> Feature:
    """The vocabulary and its weights come from the training nodes."""
    if identity := model_identity(options):
        source, probe = identity
        return {"column": name, "kind": "text", "width": len(probe), "model": source, "probe": probe[:_PROBE_VALUES]}
    from sklearn.feature_extraction.text import TfidfVectorizer

    try:
        fitted = TfidfVectorizer(max_features=options.max_words or MAX_WORDS).fit(training)
    except ValueError:
        raise UsageError(f"The training nodes have no words in '{name}'. Give dataset.ignore_columns={name}.") from None
    words = fitted.get_feature_names_out().tolist()
    return {"column": name, "kind": "text", "width": len(words), "words": words, "idf": fitted.idf_.tolist()}


def model_identity(options: TableOptions) -> tuple[str, list[float]] | None:
    if not options.text_model:
        return None
    local = Path(options.text_model).expanduser()
    source = str(local.resolve()) if local.is_dir() else options.text_model
    return source, _probe(source, options.offline)


def encode_text(feature: Feature, texts: np.ndarray, offline: bool) -> np.ndarray | sp.csr_matrix:
    if "model" in feature:
        return _embeddings(feature, texts, offline)
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.preprocessing import normalize

    counts = CountVectorizer(vocabulary=feature["words"]).transform(texts)
    return normalize(counts.multiply(np.array([feature["idf"]])).tocsr()).astype(np.float32)


def _embeddings(feature: Feature, texts: np.ndarray, offline: bool) -> np.ndarray:
    """Cached, which also keeps the last digits the same whatever the threads and the device."""
    distinct, index = np.unique(texts, return_inverse=True)

    def embed() -> dict[str, np.ndarray]:
        probe = _probe(feature["model"], offline)
        if len(probe) != feature["width"] or not np.allclose(probe[:_PROBE_VALUES], feature["probe"], atol=2e-3):
            raise UsageError(f"The text model {feature['model']} has changed since the run was trained. Train again.")
        log.info("Embedding %d texts of '%s' with %s.", len(distinct), feature["column"], feature["model"])
        vectors = _model(feature["model"], offline).encode(distinct.tolist(), show_progress_bar=False)
        return {"vectors": np.where((distinct == "")[:, None], 0, vectors).astype(np.float32)}

    key = hashlib.sha256(json.dumps([feature["model"], feature["probe"], distinct.tolist()]).encode()).hexdigest()
    return cached_arrays(f"text-{key[:32]}", [], embed)["vectors"][index]


def _probe(source: str, offline: bool) -> list[float]:
    """One sentence's embedding, by which another model of the same name is noticed."""
    return _model(source, offline).encode(_PROBE, show_progress_bar=False).astype(float).round(3).tolist()


@lru_cache(maxsize=1)
def _model(source: str, offline: bool) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise UsageError("dataset.text_model needs an extra: pip install 'good-backbones[text]'.") from error
    try:
        return SentenceTransformer(source, local_files_only=offline)
    except Exception as error:  # the hub, the files and the model's own code each have their errors
        if offline and not Path(source).is_dir():
            raise DataAbsent(
                f"The text model {source} is not in the cache, and --offline forbids a download."
            ) from error
        raise UsageError(f"Cannot load the text model {source}: {str(error).strip().splitlines()[0]}") from error
