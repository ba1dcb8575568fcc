"""TensorBoard event files."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter


class EventLog:
    """Writes one event per epoch; torch's `SummaryWriter` makes one per scalar, at more than a small epoch's cost."""

    def __init__(self, folder: Path) -> None:
        # A killed run may have logged epochs past its checkpoint. The history is logged afresh instead.
        for stale in folder.glob("events.out.tfevents.*"):
            stale.unlink()
        self._writer = RecordWriter((folder / f"events.out.tfevents.{time.time_ns()}.goodb").open("wb"))
        self._write(Event(file_version="brain.Event:2"))

    def epoch(self, record: Mapping[str, Any]) -> None:
        groups = {"loss": record["losses"], "risk": record["risks"], "score": record["scores"]}
        groups.update({f"score_by_graph/{split}": scores for split, scores in record["graphs"].items()})
        self._scalars(record["epoch"], groups)

    def energies(self, epoch: int, layers: Sequence[Mapping[str, Any]]) -> None:
        names = [name for name, value in layers[0].items() if isinstance(value, float)]
        self._scalars(epoch, {f"energy_{n}": {f"layer_{one['layer']}": one[n] for one in layers} for n in names})
        spectra = [
            Summary.Value(tag=f"metric_spectrum/layer_{layer['layer']}", histo=_histogram(layer["spectrum"]))
            for layer in layers
        ]
        self._write(Event(step=epoch, summary=Summary(value=spectra)))

    def final(
        self, settings: Mapping[str, Any], epoch: int, scores: Mapping[str, float | None], name: str | None = None
    ) -> None:
        """The hyperparameters with the selected epoch's scores, for the HParams tab."""
        self._write(Event(summary=hparams_pb(dict(_flatten(settings)), name)))
        self._scalars(epoch, {"final": scores})

    def flush(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()

    def _scalars(self, step: int, groups: Mapping[str, Mapping[str, float | None]]) -> None:
        values = [
            Summary.Value(tag=f"{group}/{name}", simple_value=value)
            for group, scalars in groups.items()
            for name, value in scalars.items()
            if value is not None
        ]
        self._write(Event(step=step, summary=Summary(value=values)))

    def _write(self, event: Any) -> None:
        event.wall_time = time.time()
        self._writer.write(event.SerializeToString())


def _histogram(ascending: Sequence[float]) -> Any:
    """One bucket per value."""
    sums = {"sum": sum(ascending), "sum_squares": sum(value**2 for value in ascending)}
    buckets = {"bucket_limit": ascending, "bucket": [1] * len(ascending)}
    return HistogramProto(min=ascending[0], max=ascending[-1], num=len(ascending), **sums, **buckets)


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value if isinstance(value, bool | int | float | str) else json.dumps(value)
