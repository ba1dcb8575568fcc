"""`goodb run`."""

from typing import Any

import click

from .options import ALL_FLAGS, Command, json_flag, with_flags


@click.command("run", cls=Command)
@with_flags(ALL_FLAGS)
@json_flag
def command(as_json: bool, **flags: Any) -> None:
    """Train and evaluate one configuration over one or more seeds."""
    from ..config import resolve_flags
    from .output import progress_bars, show_result

    with progress_bars() as bars:
        config = resolve_flags(flags)
        from ..training.experiment import run_config

        tasks: dict[int, Any] = {}
        epochs = 1 if config.backbone.component.is_learner else config.train.max_epoch

        def on_epoch(seed: int, record: dict[str, Any]) -> None:
            if seed not in tasks:
                tasks[seed] = bars.add_task(f"seed {seed}", total=epochs, status="")
            scores = [f"{s} {score:.3f}" for s in ("id_val", "ood_val") if (score := record["scores"][s]) is not None]
            status = "  ".join([f"loss {record['losses']['total']:.3f}", *scores])
            bars.update(tasks[seed], completed=record["epoch"], status=status)

        result = run_config(config, on_epoch=on_epoch)
    show_result(result, as_json)
