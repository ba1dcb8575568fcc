"""The reference page, from the commands, the registry, and the signatures and docstrings of the source."""

import ast
import inspect
import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click

import good_backbones
from good_backbones.cli import goodb
from good_backbones.config import schema
from good_backbones.config.validation import option_keys
from good_backbones.registry import KINDS, Component, catalogue, hooks
from good_backbones.registry.component import BUILT_IN
from good_backbones.testing.running import checks_of

PAGE = Path(__file__).resolve().parents[1] / "reference.md"
HEAD = """# Reference

`make docs` writes this page from the code. To change it, change the help text or the docstring.

[Commands](#commands) · [Settings](#settings) · [Components](#components) · [Python](#python) · [Hooks](#hooks) ·
[Checks](#checks)"""
SECTIONS = {"Top level": schema.General, "`dataset`": schema.Data, "`train`": schema.Training}
PREFIXES = {
    "backbone": "model",
    "algorithm": "ood",
    "regularizer": "regularizer.NAME",
    "norm": "norm.NAME",
    "dataset": "dataset",
    "adaptation": "adapt.NAME",
    "sampler": "train",
}


def page() -> str:
    return "\n\n".join(filter(None, [HEAD, *commands(), *settings(), *components(), *python(), *checks()])) + "\n"


def all_commands(command: click.Command = goodb, name: str = "goodb") -> Iterator[tuple[str, click.Command]]:
    if not isinstance(command, click.Group):
        yield name, command
        return
    context = click.Context(command)
    for word in command.list_commands(context):
        yield from all_commands(command.get_command(context, word), f"{name} {word}")


def commands() -> Iterator[str]:
    yield "## Commands"
    yield "`goodb-run` is `goodb run`. Every command takes `--help`, and `--debug` for a traceback."
    described = set()
    for name, command in all_commands():
        arguments = [one.human_readable_name for one in command.params if isinstance(one, click.Argument)]
        flags = [one for one in command.params if isinstance(one, click.Option)]
        known = [one for one in flags if (one.name, one.help) in described]
        described |= {(one.name, one.help) for one in flags}
        yield f"### {name}"
        yield inspect.cleandoc(command.help).replace("\b\n", "") + "".join(f" Argument: `{one}`." for one in arguments)
        yield table(["Flag", "Meaning"], ([_usage(one), one.help or ""] for one in flags if one not in known))
        yield f"As above: {', '.join(f'`{one.opts[0]}`' for one in known)}." if known else ""


def settings() -> Iterator[str]:
    yield "## Settings"
    yield "The keys of a configuration file and of `--set`. A key without a meaning here has that of its flag."
    for title, section in SECTIONS.items():
        meanings = dict(_members(section))
        fields = section.model_fields.items()
        yield f"### {title}"
        yield table(
            ["Key", "Default", "Meaning"], ([f"`{k}`", f"`{_value(one.default)}`", meanings[k]] for k, one in fields)
        )


def components() -> Iterator[str]:
    yield "## Components"
    yield "Options are shown with their defaults, which a preset may replace, and with any other choices in brackets."
    for kind in KINDS:
        built_in = [one for one in catalogue().components(kind) if one.package == BUILT_IN]
        yield f"### {kind.capitalize()}s".replace("Datasets", "Data sets")
        yield f"`--set {PREFIXES[kind]}.OPTION=VALUE` sets an option." if kind in PREFIXES else ""
        rows = ([f"`{one.name}`", one.summary, _tasks(one), _levels(one), _options(one)] for one in built_in)
        yield table(["Name", "Summary", "Tasks", "Levels", "Options"], rows)


def python() -> Iterator[str]:
    yield "## Python"
    yield "These are imported from `good_backbones`."
    exported = [getattr(good_backbones, name) for name in good_backbones.__all__]
    yield "### Functions"
    yield _definitions(good_backbones, [one.__name__ for one in exported if inspect.isfunction(one)])
    for one in filter(inspect.isclass, exported):
        bases = [f"[{base.__name__}](#{base.__name__.lower()})" for base in one.__bases__ if base in exported]
        yield f"### {one.__name__}"
        yield " ".join([*(f"A subclass of {base}." for base in bases), ast.get_docstring(_tree(one)) or ""]).strip()
        yield table(["Member", "Meaning"], ([f"`{name}`", meaning] for name, meaning in members(one) if meaning))
        plain = [f"`{name}`" for name, meaning in members(one) if not meaning]
        yield f"It also has {', '.join(plain)}." if plain else ""
    for name in ("nn", "ops", "data", "testing"):
        module = import_module(f"good_backbones.{name}")
        yield f"### good_backbones.{name}"
        yield _definitions(module, module.__all__)
    yield "## Hooks"
    yield _definitions(hooks, [f"register_{kind}s" for kind in KINDS])
    yield "Each hook calls `register(name, factory, ...)` for each of its components."
    keywords = re.findall(r"^ +(\w+): (.*)", inspect.getdoc(hooks.Register.__call__), re.MULTILINE)
    yield table(["Argument", "Meaning"], ([f"`{name}`", meaning] for name, meaning in keywords))


def checks() -> Iterator[str]:
    yield "## Checks"
    yield "What `goodb check` requires of each kind of component."
    kinds = (*KINDS, "learner", "graph_backbone")
    rows = ([kind, f"`{one.__name__}`", inspect.getdoc(one) or ""] for kind in kinds for one in checks_of(kind))
    yield table(["Kind", "Check", "Passes if"], rows)


def members(cls: type) -> list[tuple[str, str]]:
    """The public members, with those of bases that have no section. An override that says nothing new is left out."""
    exported = [getattr(good_backbones, name) for name in good_backbones.__all__]
    ours = [base for base in cls.__mro__[1:] if _has_source(base)]
    listed = {base for one in ours if one in exported for base in one.__mro__}
    inherited = {name for base in ours if base in listed for name in dir(base)} | {"blocks"}
    found: dict[str, tuple[str, str]] = {}
    for one in [cls, *(base for base in ours if base not in listed)]:
        for name, meaning in _members(one, with_defaults=True):
            key = re.match(r"\w+", name)[0]
            if key != "blocks" and (meaning or key not in inherited):
                found.setdefault(key, (name, meaning))
    return list(found.values())


def table(head: list[str], rows: Iterable[list[str]]) -> str:
    """Without its empty columns."""
    columns = [column for column in zip(head, *rows, strict=True) if any(column[1:])]
    lines = zip(*([title, "---", *cells] for title, *cells in columns), strict=True)
    return "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)


def _cell(text: str) -> str:
    return " ".join(text.replace("|", r"\|").split())


def _usage(flag: click.Option) -> str:
    choices = "|".join(getattr(flag.type, "choices", ()))
    value = "" if flag.is_flag else flag.metavar or choices or flag.type.name.upper()
    return f"`{', '.join(flag.opts)} {value}".rstrip() + "`"


def _value(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def _choices(annotation: Any) -> list[Any]:
    inner = get_args(annotation)
    return list(inner) if get_origin(annotation) is Literal else [choice for one in inner for choice in _choices(one)]


def _options(component: Component) -> str:
    def shown(key: str, option: Any) -> str:
        others = ", ".join(str(choice) for choice in _choices(option.annotation) if choice != option.default)
        default = f"={_value(option.default)}" if option.has_plain_default and option.default is not None else ""
        return f"`{key}{default}`" + f" ({others})" * bool(others)

    return ", ".join(shown(*item) for item in option_keys(component).items())


def _tasks(component: Component) -> str:
    if not hasattr(component.factory, "tasks"):
        return ""
    return ", ".join(object.__new__(component.factory).tasks).replace("*", "any")  # a regularizer's is a property


def _levels(component: Component) -> str:
    if component.kind == "dataset":
        return component.preset.get("dataset", {}).get("level", "any" if component.declares("known_graph") else "node")
    if component.kind == "backbone" and not hasattr(component.factory, "task_levels"):
        return "any"
    levels = object.__new__(component.factory).task_levels if hasattr(component.factory, "task_levels") else ()
    return "any" if len(levels) > 1 else "".join(levels)


def _has_source(one: Any) -> bool:
    return (inspect.isfunction(one) or inspect.isclass(one)) and one.__module__.startswith("good_backbones")


def _tree(definition: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(definition))).body[0]


def _definitions(module: Any, names: Iterable[str]) -> str:
    trees = {name: _tree(one) for name in names if _has_source(one := getattr(module, name))}
    rows = ([f"`{name}{_arguments(one)}`", ast.get_docstring(one) or ""] for name, one in trees.items())
    return table(["Name", "Meaning"], rows)


def _arguments(node: Any) -> str:
    if isinstance(node, ast.ClassDef) or any("property" in ast.unparse(one) for one in node.decorator_list):
        return ""
    node.args.args = [one for one in node.args.args if one.arg not in ("self", "cls")]
    for one in ast.walk(node.args):
        one.annotation = None
    return f"({ast.unparse(node.args)})"


def _members(cls: type, with_defaults: bool = False) -> Iterator[tuple[str, str]]:
    for node, after in pairwise([*_tree(cls).body, None]):
        if isinstance(node, ast.FunctionDef) and (node.name[0] != "_" or node.name == "__call__"):
            yield node.name + _arguments(node), ast.get_docstring(node) or ""
        elif isinstance(node, ast.AnnAssign) and (name := node.target.id)[0] != "_":
            default = f" = {ast.unparse(node.value)}" if with_defaults and isinstance(node.value, ast.Constant) else ""
            yield name + default, after.value.value if isinstance(after, ast.Expr) else ""
