"""Programs written against commit dac7dc1 keep working: all that it documented or exported is still offered."""

import dataclasses
import inspect
import pkgutil
from functools import reduce
from importlib import import_module
from inspect import Parameter
from pathlib import Path

import click
import pytest

from good_backbones.cli import goodb
from good_backbones.registry import catalogue

LISTED = Path(__file__).parent / "dac7dc1" / "interface.txt"
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)


def parameters_in(text):
    return list(inspect.signature(eval(f"lambda {text}: None")).parameters.values())


def assert_compatible(released, current):
    """A released default of `...` stands for one that has no literal. A required parameter may become optional."""
    released_kinds, kinds = ({one.kind for one in some} for some in (released, current))
    assert released_kinds & set(VARIADIC) <= kinds, "*args or **kwargs is gone"
    old, new = ({one.name: one for one in some if one.kind not in VARIADIC} for some in (released, current))
    assert [name for name in new if name in old] == list(old), f"the parameters are {list(new)}"
    by_position = [name for name, one in old.items() if one.kind in POSITIONAL]
    assert list(new)[: len(by_position)] == by_position, "a new parameter comes before a positional one"
    for name, one in new.items():
        if name not in old:
            assert one.default is not one.empty, f"{name} is new and required"
            continue
        assert one.kind == old[name].kind, f"{name} is {one.kind.description}"
        if old[name].default is ...:
            assert one.default is not one.empty, f"{name} is required"
        elif old[name].default is not one.empty:
            assert one.default == old[name].default, f"the default of {name} is {one.default!r}"


def check_module(name):
    import_module(name)


def check_name(name):
    owner, _, attribute = name.rpartition(".")
    found = pkgutil.resolve_name(owner)
    declared = {one for base in getattr(found, "__mro__", ()) for one in inspect.get_annotations(base)}
    assert attribute in declared or hasattr(found, attribute), "it is gone"


def check_field(name):
    owner, _, attribute = name.rpartition(".")
    assert attribute in [one.name for one in dataclasses.fields(pkgutil.resolve_name(owner))], "it is no field"


def check_property(name):
    check_name(name)
    owner, _, attribute = name.rpartition(".")
    assert not inspect.isfunction(getattr(pkgutil.resolve_name(owner), attribute, None)), "it is a method"


def check_call(name, parameters=""):
    current = inspect.signature(pkgutil.resolve_name(name)).parameters.values()
    assert_compatible(parameters_in(parameters), list(current))


def check_hook(name):
    assert hasattr(pkgutil.resolve_name(f"good_backbones.api.hooks.{name}"), "good_backbones_spec"), "it is no hook"


def check_component(name, options=""):
    """Options are given by name, so their order is free."""
    current = catalogue().get(*name.split(":")).options
    released = parameters_in(options)
    order = dict.fromkeys([*(one.name for one in released if one.name in current), *current])
    assert_compatible(released, [Parameter(one, Parameter.KEYWORD_ONLY, default=current[one].default) for one in order])


def command_named(name):
    return reduce(lambda group, word: group.get_command(click.Context(group), word), name.split(":")[1:], goodb)


def traits(parameter):
    facts = parameter.to_info_dict()
    words = [facts["type"]["param_type"].lower(), *(f"choice={one}" for one in facts["type"].get("choices", ()))]
    words += ["optional"] * (not facts["required"]) + ["repeatable"] * (facts["multiple"] or facts["nargs"] == -1)
    has_default = isinstance(facts["default"], str | int | float) and facts["default"] is not False
    return words + [f"default={facts['default']}"] * has_default


def check_flag(command, words):
    """An argument is named by its position."""
    flag, *released = words.split()
    parameters = command_named(command).params
    known = {name: one for one in parameters for name in (*one.opts, *one.secondary_opts)}
    known |= {str(at): one for at, one in enumerate(one for one in parameters if isinstance(one, click.Argument))}
    assert flag in known, "it is gone"
    current = traits(known[flag])
    if current[0] == "string":  # takes whatever was taken
        released = [word for word in released[1:] if not word.startswith("choice=")]
    assert set(released) <= set(current), f"it is {' '.join(current)}"


def check_command(name, required):
    assert sum(one.required for one in command_named(name).params) <= int(required), "it requires more"


CHECKS = {name.removeprefix("check_"): check for name, check in dict(globals()).items() if name.startswith("check_")}


def test_all_that_was_released_is_offered_compatibly():
    lines = [line for line in LISTED.read_text(encoding="utf-8").splitlines() if not line.startswith("#")]
    assert {line.split()[0] for line in lines} == CHECKS.keys()
    broken = []
    for line in lines:
        kind, *words = line.split(maxsplit=2)
        try:
            CHECKS[kind](*words)
        except Exception as error:
            if not (isinstance(error, ModuleNotFoundError) and error.name in ("GOOD", "ray")):  # optional extras
                broken.append(f"{line}\n    {type(error).__name__}: {str(error).splitlines()[0]}")
    assert not broken, "\n".join(broken)


@pytest.mark.parametrize(
    "current",
    [
        "b, a, c=1, *, d=..., **rest",
        "a, renamed, c=1, *, d=..., **rest",
        "a, b, c=2, *, d=..., **rest",
        "a, b, *, c=1, d=..., **rest",
        "a, b, new=0, c=1, *, d=..., **rest",
        "a, b, c=1, *, new, d=..., **rest",
        "a, b, c=1, *, d, **rest",
        "a, b, c=1, *, d=...",
    ],
)
def test_a_signature_that_breaks_a_call_is_told_from_a_wider_one(current):
    released = parameters_in("a, b, c=1, *, d=..., **rest")
    assert_compatible(released, parameters_in("a, b=0, c=1, new=0, *, newer=0, d=5, **flags"))
    with pytest.raises(AssertionError):
        assert_compatible(released, parameters_in(current))
