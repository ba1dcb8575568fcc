"""`goodb bench`."""

import platform
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from .options import Command, json_flag

if TYPE_CHECKING:
    from ..bench.measure import Measurement

_SHAPES = ("GOOD-Cora", "GOOD-Twitch", "GOOD-Arxiv")
_BACKBONES = ("DGAT", "GCN", "GAT")
_GROWTH = 10


@click.command("bench", cls=Command)
@click.option("--shape", "shapes", multiple=True, type=click.Choice(_SHAPES, False), help="Default: all three.")
@click.option(
    "--backbone", "backbones", multiple=True, type=click.Choice(_BACKBONES, False), help="Default: all three."
)
@click.option("--quick", is_flag=True, help="Only plain PyG: no sparse adjacency, torch.compile or larger graph.")
@click.option("--scale", default=1.0, type=click.FloatRange(0.02), help="Multiply the nodes and edges by this.")
@click.option("--turns", default=2, type=click.IntRange(1), show_default=True, help="Turns for each contender.")
@click.option("--seconds", default=3.0, type=click.FloatRange(0), show_default=True, help="A turn's least length.")
@click.option("--threads", type=click.IntRange(1), help="Default: one per core.")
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
) -> None:
    """Measure speed and memory beside plain PyG, on the CPU.

    The graphs are synthetic, with the sizes of GOOD's. On two cores all of it takes about half an hour, and PyG needs
    16 GB for the largest.
    """
    import torch

    from ..bench.contenders import PYG, PYG_COMPILED, PYG_SPARSE
    from ..bench.measure import measure
    from ..bench.shapes import SHAPES
    from ..devices import default_threads
    from .output import show_json

    threads = threads or default_threads()
    baselines = [PYG] if quick else [PYG, PYG_SPARSE, PYG_COMPILED]
    cases = []
    for name in shapes or _SHAPES:
        cases.append((name, SHAPES[name].scaled(scale), baselines))
        if name == _SHAPES[0] and not quick:
            cases.append((f"{name} × {_GROWTH}", SHAPES[name].scaled(scale * _GROWTH), []))
    rows = []
    for name, shape, others in cases:
        for backbone in backbones or _BACKBONES:
            measured = measure(shape, backbone, others, threads, turns, seconds)
            rows.append((name, backbone, measured))
            times = "; ".join(f"{who} {timing.seconds:.3f} s" for who, timing in measured.timings.items())
            click.echo(f"{name}, {backbone}: {times}", err=True)
    machine = {"machine": platform.machine(), "threads": threads, "torch": torch.__version__, "scale": scale}
    if as_json:
        results = [{"shape": name, "backbone": backbone, **asdict(measured)} for name, backbone, measured in rows]
        show_json({"format": 1, "synthetic": True, **machine, "results": results})
    else:
        _show_table(rows, machine)


def _show_table(rows: list[tuple[str, str, "Measurement"]], machine: dict[str, Any]) -> None:
    from ..bench.contenders import OURS, PYG, PYG_COMPILED, PYG_SPARSE
    from .output import plain_table, show

    times = ("Ours ms", "Floor ms", "PyG ms", "Speed-up", "PyG sparse ms", "PyG compiled ms")
    table = plain_table("Shape", "Backbone", *times, "Ours MB", "PyG MB", "Memory ratio", text_columns=2)
    for name, backbone, measured in rows:
        ours, plain = measured.timings[OURS], measured.timings.get(PYG)
        ms = {who: f"{1000 * timing.seconds:,.0f}" for who, timing in measured.timings.items()}
        ms.update(dict.fromkeys(measured.failures, "failed"))
        table.add_row(
            *(name, backbone, ms[OURS], f"{1000 * measured.floor_seconds:,.0f}", ms.get(PYG)),
            f"{plain.seconds / ours.seconds:.1f}×" if plain else None,
            *(ms.get(PYG_SPARSE), ms.get(PYG_COMPILED), f"{ours.peak_bytes / 1e6:,.0f}"),
            f"{plain.peak_bytes / 1e6:,.0f}" if plain else None,
            f"{ours.peak_bytes / plain.peak_bytes:.2f}" if plain and plain.peak_bytes else None,
        )
    setting = ", ".join(f"{key} {value}" for key, value in machine.items())
    failures = [f"{name}, {backbone}, {cause}" for name, backbone, one in rows for cause in one.failures.values()]
    show(f"One training step and one evaluation on synthetic graphs ({setting}).", table, *failures)
