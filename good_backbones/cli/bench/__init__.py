"""`goodb bench`: speed and memory beside plain PyG."""

import platform
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from ..options import Command, json_flag

if TYPE_CHECKING:
    from .measure import Measurement

_SHAPES = ("GOOD-Cora", "GOOD-Twitch", "GOOD-Arxiv", "CoraML", "PubMed", "Photo", "Hubs")
_BACKBONES = ("DGAT", "GCN", "GAT")
_GROWTH = 10


@click.command("bench", cls=Command)
@click.option(
    "--shape",
    "shapes",
    multiple=True,
    type=click.Choice(_SHAPES, False),
    help="Default: all, with Hubs only where both sparse paths are timed.",
)
@click.option(
    "--backbone", "backbones", multiple=True, type=click.Choice(_BACKBONES, False), help="Default: all three."
)
@click.option("--quick", is_flag=True, help="Only plain PyG: no sparse adjacency, torch.compile or larger graph.")
@click.option("--scale", default=1.0, type=click.FloatRange(0.02), help="Multiply the nodes and edges by this.")
@click.option("--turns", default=2, type=click.IntRange(1), show_default=True, help="Turns for each contender.")
@click.option("--seconds", default=3.0, type=click.FloatRange(0), show_default=True, help="A turn's least length.")
@click.option("--threads", type=click.IntRange(1), help="Default: one per core.")
@click.option("--device", default="cpu", show_default=True, help="cpu, cuda, cuda:N or auto, for both sides.")
@click.option("--portable", is_flag=True, help="On the CPU, take the path of a GPU, and time both sparse products.")
@click.option(
    "--precision", default="float32", type=click.Choice(("float32", "bf16")), help="bf16 is timed beside float32."
)
@click.option("--dataset_root", help="Where CoraML, PubMed and Photo are looked for. Nothing is downloaded.")
@json_flag
def command(
    shapes: tuple[str, ...],
    backbones: tuple[str, ...],
    quick: bool,
    scale: float,
    turns: int,
    seconds: float,
    threads: int | None,
    as_json: bool,
    device: str = "cpu",
    portable: bool = False,
    precision: str = "float32",
    dataset_root: str | None = None,
) -> None:
    """Measure speed and memory beside plain PyG.

    GOOD's graphs are synthetic ones of their sizes, at width 300. CoraML, PubMed and Photo, at the default width, are
    real if they are on disk and --scale is 1. On two cores all of it takes over half an hour, and PyG needs 16 GB for
    the largest.
    """
    import torch

    from ...config import resolve
    from ...devices import choose_device, default_threads
    from ..output import show_json
    from .contenders import OURS_BF16, OURS_CSR, PYG, PYG_COMPILED, PYG_SPARSE
    from .measure import measure
    from .shapes import shape_named

    threads = threads or default_threads()
    device = str(choose_device(resolve({"device": device}).general))
    portable = portable or device != "cpu"
    variants = [OURS_CSR] * portable + [OURS_BF16] * (precision == "bf16")
    baselines = [PYG] if quick else [PYG, PYG_SPARSE, PYG_COMPILED]
    cases = []
    for name in shapes or (_SHAPES if portable else _SHAPES[:-1]):
        cases.append((name, shape_named(name, scale, dataset_root), variants + baselines))
        if name == _SHAPES[0] and not quick:
            cases.append((f"{name} × {_GROWTH}", shape_named(name, scale * _GROWTH, dataset_root), variants))
    rows = []
    for name, shape, others in cases:
        for backbone in backbones or _BACKBONES:
            measured = measure(shape, backbone, others, threads, turns, seconds, device, portable)
            rows.append((name, backbone, measured))
            times = "; ".join(f"{who} {timing.seconds:.3f} s" for who, timing in measured.timings.items())
            click.echo(f"{name}, {backbone}: {times}", err=True)
    machine = {"machine": platform.machine(), "threads": threads, "torch": torch.__version__, "scale": scale}
    if portable:
        machine["device"] = "cpu, portable" if device == "cpu" else torch.cuda.get_device_name(device)
    real = [name for name, shape, _ in cases if shape.real]
    if as_json:
        results = [
            {"shape": name, "backbone": backbone, "synthetic": name not in real, **asdict(measured)}
            for name, backbone, measured in rows
        ]
        show_json({"format": 1, "synthetic": not real, **machine, "results": results})
    else:
        _show_table(rows, machine, variants, real)


def _show_table(
    rows: list[tuple[str, str, "Measurement"]], machine: dict[str, Any], variants: list[str], real: list[str]
) -> None:
    from ..output import plain_table, show
    from .contenders import OURS, PYG, PYG_COMPILED, PYG_SPARSE

    ours_too = [f"Ours {name.rpartition(' ')[2]} ms" for name in variants]
    times = ("Ours ms", *ours_too, "Floor ms", "PyG ms", "Speed-up", "PyG sparse ms", "PyG compiled ms")
    table = plain_table("Shape", "Backbone", *times, "Ours MB", "PyG MB", "Memory ratio", text_columns=2)
    for name, backbone, measured in rows:
        ours, plain = measured.timings[OURS], measured.timings.get(PYG)
        ms = {who: _milliseconds(timing.seconds) for who, timing in measured.timings.items()}
        ms.update(dict.fromkeys(measured.failures, "failed"))
        our_bytes, their_bytes = ((one.peak_device_bytes or one.peak_bytes) if one else 0 for one in (ours, plain))
        table.add_row(
            *(name, backbone, ms[OURS], *map(ms.get, variants), _milliseconds(measured.floor_seconds), ms.get(PYG)),
            f"{plain.seconds / ours.seconds:.1f}×" if plain else None,
            *(ms.get(PYG_SPARSE), ms.get(PYG_COMPILED), f"{our_bytes / 1e6:,.0f}"),
            f"{their_bytes / 1e6:,.0f}" if plain else None,
            f"{our_bytes / their_bytes:.2f}" if their_bytes else None,
        )
    setting = ", ".join(f"{key} {value}" for key, value in machine.items())
    failures = [f"{name}, {backbone}, {cause}" for name, backbone, one in rows for cause in one.failures.values()]
    graphs = f"the real {', '.join(real)}; any other graph is synthetic" if real else "synthetic graphs"
    show(f"One training step and one evaluation on {graphs} ({setting}).", table, *failures)


def _milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.{1 if seconds < 0.1 else 0}f}"
