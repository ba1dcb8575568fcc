"""Which part of a graph each argument of a plain module's `forward` stands for."""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from inspect import Parameter
from types import MethodType
from typing import Any, NamedTuple

import torch
from torch import nn
from torch_geometric.nn import MLP

from ..errors import UsageError

_FEATURES = {"x", "input", "inputs", "h", "feat", "feats", "features", "node_features"}
_DATA = {"data", "batch", "graph", "g"}
_WEIGHTS = {"edge_weight", "edge_weights", "weight", "weights", "w"}
_ATTRIBUTES = {"edge_attr", "edge_features"}
_KNOWN = {"x", "edge_index", "batch", *_WEIGHTS, *_ATTRIBUTES}
_ROLES = {
    "x",
    "edge_index",
    "data",
    *(f"{one}{how}" for one in ("batch", "weights", "attributes") for how in ("", " if any")),
}


class Call(NamedTuple):
    roles: dict[str, str]
    """What each argument gets."""
    positional: int
    """How many of them are passed by position."""


class _Input(NamedTuple):
    name: str
    meaning: str
    """Its usual name, where it has another."""
    kind: Any = Parameter.POSITIONAL_OR_KEYWORD
    required: bool = True


def possible_calls(module: nn.Module) -> list[Call]:
    """The call that its own signature asks for. Where that has `*args` or `**kwargs`, those that they may stand for."""
    if isinstance(module, torch.jit.ScriptModule):
        raise UsageError("Hooks cannot see the layers of a TorchScript module. Give it without torch.jit.")
    own, *others = _input_lists(module)
    calls = [_call(module, own)]
    if any(one.kind is Parameter.VAR_POSITIONAL for one in own):
        others.append(_filled(own, [_Input(name, name) for name in ("x", "edge_index", "edge_weight")]))
    for inputs in others:
        with suppress(UsageError):
            if (call := _call(module, inputs)) not in calls:
                calls.append(call)
    return calls


def _input_lists(module: nn.Module) -> Iterator[list[_Input]]:
    """Its own inputs, and then those of each base class and child that it may pass `*args` or `**kwargs` on to."""
    yield (own := _inputs(module))
    if all(map(_is_named, own)):
        return
    for base in type(module).__mro__[1:]:
        if "forward" in vars(base) and base is not nn.Module:
            yield _filled(own, _inputs(MethodType(vars(base)["forward"], module), module))
    for child in module.children():
        yield from (_filled(own, inner) for inner in _input_lists(child))
        if isinstance(child, nn.ModuleList | nn.ModuleDict):
            yield from (_filled(own, inner) for item in child.children() for inner in _input_lists(item))


def _inputs(layer: Any, owner: nn.Module | None = None) -> list[_Input]:
    """Of a module or a function. PyG's `Sequential` names them in a string, and not always in its signature."""
    function, owner = (layer.forward, layer) if isinstance(layer, nn.Module) else (layer, owner)
    names = getattr(getattr(owner, "signature", None), "param_dict", None)
    if names and function.__module__.startswith("torch_geometric"):
        return [_Input(name, _meaning(owner, name)) for name in names]
    parameters = inspect.signature(function).parameters.values()
    return [_Input(one.name, one.name, one.kind, one.default is one.empty) for one in parameters]


def _meaning(sequential: Any, name: str) -> str:
    """What the first layer that gets this input calls it."""
    for child in sequential._children if name not in _KNOWN | _DATA else ():
        with suppress(ValueError):  # torch's built-in functions have no signature
            for given, taken in zip(child.param_names, _inputs(getattr(sequential, child.name)), strict=False):
                if given == name and taken.meaning in _KNOWN - {"weight"}:
                    return taken.meaning
    return name


def _is_named(one: _Input) -> bool:
    return one.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def _filled(outer: list[_Input], inner: list[_Input]) -> list[_Input]:
    """The inputs of a function that passes its `*args` or `**kwargs` on to one that takes `inner`."""
    kinds, named = {one.kind for one in outer}, list(filter(_is_named, outer))
    leading = sum(one.kind is not Parameter.KEYWORD_ONLY for one in named)
    by_position = Parameter.VAR_POSITIONAL in kinds
    kind = Parameter.POSITIONAL_ONLY if by_position else Parameter.KEYWORD_ONLY
    return named + [
        one if one.kind is Parameter.KEYWORD_ONLY else one._replace(kind=kind)
        for one in filter(_is_named, inner[leading if by_position else min(leading, 2) :])
        if all(one.name != other.name for other in named)
    ]


def _call(module: nn.Module, inputs: list[_Input]) -> Call:
    named = list(filter(_is_named, inputs))
    leading = [one for one in named if one.kind is not Parameter.KEYWORD_ONLY]
    if any(one.kind is Parameter.VAR_POSITIONAL for one in inputs):
        leading += [_Input(name, name) for name in ("x", "edge_index")[len(leading) :]]
    meanings, required = [one.meaning for one in leading], [one.meaning for one in named if one.required]
    names_edges = any(one.meaning == "edge_index" for one in named)

    if meanings[:1] and meanings[0] in _WEIGHTS | _ATTRIBUTES and "x" in meanings:
        order = []
    elif isinstance(module, MLP) or "edge_index" in meanings[2:]:  # the second argument is not the edges
        order = ["x"]
    elif meanings[:1] == ["edge_index"]:
        order = ["edge_index", "x"]
    elif len(required) == 1 and not names_edges and (required[0] in _DATA or len(leading) == 1):
        order = ["x" if required[0].lower() in _FEATURES else "data"]
    else:
        order = ["x", "edge_index"]
    roles = {one.name: role for one, role in zip(leading, order, strict=False)}
    positional = len(roles)
    for name, meaning, kind, is_required in (one for one in named if one.name not in roles):
        if meaning in ("x", "edge_index") and meaning not in roles.values():
            roles[name] = meaning
        elif is_required:
            roles[name] = "weights" if meaning in _WEIGHTS else "attributes" if meaning in _ATTRIBUTES else meaning
        elif meaning == "edge_weight":
            roles[name] = "weights if any"
        elif meaning == "batch":
            roles[name] = "batch if any"
        elif meaning in _ATTRIBUTES:
            roles[name] = "attributes if any"
        if kind is Parameter.POSITIONAL_ONLY and list(roles) == [one.name for one in leading[: positional + 1]]:
            positional += 1
    if not roles or not set(roles.values()) <= _ROLES:
        raise UsageError(
            f"The forward of {type(module).__name__} takes ({', '.join(one.name for one in named)}), and can be given "
            "x, edge_index, edge_weight, edge_attr and batch, or one PyG Data. Give its other arguments defaults, or "
            "wrap it in a module that takes those."
        )
    return Call(roles, positional)
