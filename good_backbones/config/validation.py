"""Check values against a section's fields or a component's signature."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, PydanticUserError, TypeAdapter, ValidationError

from ..api.options import ADDED
from ..errors import UsageError, suggestion
from ..registry import Component, Option
from ..registry.component import PASSED_ON, REQUIRED
from .schema import SIZE_KEYS, Choice

S = TypeVar("S", bound=BaseModel)


def checked_section(section: type[S], values: Mapping[str, Any], prefix: str) -> S:
    refuse_unknown(values, section.model_fields, prefix)
    try:
        checked = section(**values)
    except ValidationError as error:
        key = str(error.errors()[0]["loc"][0])
        raise _invalid(f"{prefix}{key}", values[key], error) from error
    for key, value in values.items():
        _refuse_switch_as_number(f"{prefix}{key}", value, getattr(checked, key))
    return checked


def checked_choice(component: Component, values: Mapping[str, Any], prefix: str, others: Iterable[str] = ()) -> Choice:
    """The component with its defaults and `values`. `others` are the section's further keys, for suggestions."""
    keys = option_keys(component)
    try:
        refuse_unknown(values, [*keys, *others], prefix, f" for {component.name}")
    except UsageError as error:
        if not component.passes_on:
            raise
        key = next(key for key in values if key not in (*keys, *others))
        remedy = f"To pass it to the **kwargs of {component.name}, give --set {prefix}{PASSED_ON}.{key}={values[key]}"
        raise UsageError(f"{error}\n{remedy}") from None
    options = {}
    for key, option in keys.items():
        if key in values:
            try:
                options[option.name] = _plain(
                    _adapter(component, option.name).validate_python(values[key]), values[key]
                )
            except ValidationError as error:
                raise _invalid(f"{prefix}{key}", values[key], error) from error
            _refuse_switch_as_number(f"{prefix}{key}", values[key], options[option.name])
        elif option.default is REQUIRED:
            raise UsageError(f"{component.name} needs a value for '{key}'. Give it with --set {prefix}{key}=VALUE.")
        elif option.has_plain_default:
            options[option.name] = option.default
        if ADDED in getattr(option.annotation, "__metadata__", ()) and options.get(option.name) == option.default:
            options.pop(option.name, None)
    return Choice(component, options)


def option_keys(component: Component) -> dict[str, Option]:
    """The component's options under their configuration keys."""
    renamed = SIZE_KEYS if component.kind == "backbone" else {}
    return {renamed.get(name, name): option for name, option in component.options.items()}


def named_extra_params(algorithm: Component, values: Any) -> dict[str, Any]:
    """GOOD's `extra_param` is a list; an algorithm's `extra_params` attribute says which options it stands for."""
    names = getattr(algorithm.factory, "extra_params", ())
    fewest = getattr(algorithm.factory, "fewest_extra_params", len(names))
    if not isinstance(values, list) or not fewest <= len(values) <= len(names):
        raise UsageError(f"extra_param of {algorithm.name} is [{', '.join(names)}], and got {values!r}.")
    return dict(zip(names, values, strict=False))


def refuse_unknown(keys: Iterable[str], valid: Iterable[str], prefix: str, owner: str = "") -> None:
    known = list(valid)
    for key in keys:
        if key not in known:
            raise UsageError(f"Unknown key '{prefix}{key}'{owner}. {suggestion(key, known)}")


@cache
def _adapter(component: Component, name: str) -> TypeAdapter:
    try:
        return TypeAdapter(component.options[name].annotation, config=ConfigDict(arbitrary_types_allowed=True))
    except PydanticUserError:  # a type that pydantic cannot check: the factory has the last word
        return TypeAdapter(Any)


def _plain(checked: Any, given: Any) -> Any:
    """Options are saved with the run, so one that the check turned into an object stays as it was written."""
    return checked if isinstance(checked, bool | int | float | str | list | tuple | dict | None) else given


def _refuse_switch_as_number(key: str, given: Any, checked: Any) -> None:
    if isinstance(given, bool) and not isinstance(checked, bool):
        raise UsageError(f"Bad value {given!r} for '{key}': should be a number.")


def _invalid(key: str, value: Any, error: ValidationError) -> UsageError:
    reason = error.errors()[0]["msg"].removeprefix("Input ").removeprefix("String ")
    return UsageError(f"Bad value {value!r} for '{key}': {reason}.")
