"""The one way from a predictor to outputs: adapt a copy to each target, if asked, and make one pass per graph."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import torch

from ..api.batch import Batch
from ..api.contracts import Output
from ..api.graph import Graph
from ..api.inference import Adaptation, Predictor, Target
from ..config import Choice
from ..devices import seed_all
from ..errors import RunFailed, UsageError
from .parts import Part

Outputs = dict[Part, Output]
"""With one row for each node of the part."""

_BY_TRAINING = "Lower --lr or --ood_param, or check that the features are on the scale of training."


def outputs(predictor: Predictor, parts: Iterable[Part], features: bool = False, remedy: str = _BY_TRAINING) -> Outputs:
    """The features are left empty unless they are asked for."""
    by_graph: dict[Graph, list[Part]] = {}
    for part in parts:
        by_graph.setdefault(part.graph, []).append(part)
    found = {}
    for graph, members in by_graph.items():
        logits, states = predictor.evaluate(graph)
        if not all(bound.isfinite() for bound in logits.aminmax()):
            raise RunFailed(f"The logits are NaN or infinite. {remedy}".strip())
        for part in members:
            kept = states.index_select(0, part.nodes) if features else states.new_empty(len(part.nodes), 0)
            found[part] = Output(logits.index_select(0, part.nodes), kept)
    return found


def infer(
    trained: Callable[[], Predictor],
    parts: Sequence[Part],
    adaptations: Sequence[Choice] = (),
    source: Batch | None = None,
    seed: int = 0,
    features: bool = False,
) -> Outputs:
    """`trained` gives a fresh copy of the model each time."""
    targets = [part for part in parts if part.is_target and adaptations]
    plain = [part for part in parts if part not in targets]
    found = outputs(trained(), plain, features) if plain else {}
    for part in targets:
        predictor = adapted(trained(), adaptations, part.target, source, seed)
        with _blaming(adaptations[-1]):
            found.update(outputs(predictor, [part], features, remedy=""))
    return found


def adapted(
    predictor: Predictor, adaptations: Sequence[Choice], target: Target, source: Batch | None, seed: int
) -> Predictor:
    for choice in adaptations:
        seed_all(seed, choice.name)
        adaptation = checked_adaptation(choice, predictor)
        with _blaming(choice), torch.enable_grad():
            predictor = adaptation.adapt(predictor.eval(), target, source if adaptation.needs_source else None)
        if not isinstance(predictor, Predictor):
            raise UsageError(f"{choice.name}.adapt must return a Predictor, not a {type(predictor).__name__}.")
    return predictor


def checked_adaptation(choice: Choice, predictor: Predictor) -> Adaptation:
    adaptation = built_adaptation(choice)
    with _blaming(choice):
        adaptation.check(predictor)
    return adaptation


def built_adaptation(choice: Choice) -> Adaptation:
    if not isinstance(adaptation := choice.build(), Adaptation):
        raise UsageError(f"The factory of {choice.name} must give a good_backbones.Adaptation.")
    return adaptation


def needs_source(adaptations: Iterable[Choice]) -> bool:
    return any(built_adaptation(choice).needs_source for choice in adaptations)


@contextmanager
def _blaming(choice: Choice) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{choice.name} cannot adapt this model. {error}") from error
    except RunFailed as error:
        remedy = f" Lower adapt.{choice.name}.lr." if "lr" in choice.options else ""
        raise RunFailed(f"{choice.name} diverged. {error}{remedy} The trained run is intact.") from error
