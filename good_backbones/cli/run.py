"""`goodb run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..files import from_here
from .options import ALL_FLAGS, Command, json_flag, with_flags
from .scores import data_title, show_scores

if TYPE_CHECKING:
    from ..storage.results import Result


@click.command("run", cls=Command)
@with_flags(ALL_FLAGS)
@json_flag
def command(as_json: bool, **flags: Any) -> None:
    """Train and evaluate one configuration over one or more seeds."""
    from ..config import resolve_flags
    from .output import progress_bars, show_json

    with progress_bars() as bars:
        config = resolve_flags(flags)
        from ..training.experiment import run_config

        tasks: dict[int, Any] = {}

        def on_epoch(seed: int, record: dict[str, Any]) -> None:
            if seed not in tasks:
                tasks[seed] = bars.add_task(f"seed {seed}", total=config.train.max_epoch, status="")
            scores = [f"{s} {score:.3f}" for s in ("id_val", "ood_val") if (score := record["scores"][s]) is not None]
            status = "  ".join([f"loss {record['losses']['total']:.3f}", *scores])
            bars.update(tasks[seed], completed=record["epoch"], status=status)

        result = run_config(config, on_epoch=on_epoch)
    if as_json:
        show_json(result.to_dict())
    else:
        _show_table(result)


def _show_table(result: "Result") -> None:
    from .output import show

    rule = f"{'lowest loss on' if result.config['train'].get('select_by') == 'loss' else 'best'} {result.selection}"
    show(_title(result))
    show_scores(result, f"each row at its epoch with the {rule}")
    if result.runs[0].energies:
        _show_energies(result.runs[0].seed, result.runs[0].energies)
    show(f"Saved in {from_here(Path(result.runs[0].dir).parent)}")


def _show_energies(seed: int, layers: list[dict[str, Any]]) -> None:
    from .output import plain_table, show

    headings = ("Layer", "Dirichlet", "scale-free", "Mahalanobis", "scale-free", "Eigenvalues of M")
    table = plain_table(*headings)
    for layer in layers:
        values = [layer[f"{name}{form}"] for name in ("dirichlet", "mahalanobis") for form in ("", "_scale_free")]
        spectrum = f"{layer['spectrum'][0]:.3g} to {layer['spectrum'][-1]:.3g}"
        table.add_row(
            "output" if layer["kind"] == "output" else str(layer["layer"]), *map("{:.4g}".format, values), spectrum
        )
    show(f"Energies of seed {seed} at that epoch:", table)


def _title(result: "Result") -> str:
    from ..storage.results import regularizers_in

    config = result.config
    parts = [
        config["model"]["model_name"],
        *regularizers_in(config),
        config["ood"]["ood_alg"],
        *config.get("adapt", {}),
    ]
    return f"{' + '.join(parts)} on {data_title(result)}"
