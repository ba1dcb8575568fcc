"""`goodb list`."""

import json
import sys
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Any

import click

from ..errors import UsageError
from ..registry import KINDS, catalogue
from .options import PLUGIN_FLAG, Command, json_flag, with_flags

if TYPE_CHECKING:
    from ..registry import Component

_PLURALS = {f"{kind}s": kind for kind in KINDS}


@click.command("list", cls=Command)
@click.argument("kinds", nargs=-1, type=click.Choice(list(_PLURALS)), metavar=f"[{'|'.join(_PLURALS)}]...")
@click.option("--names", "names_only", is_flag=True, help="Only the names, one a line. Loads no component.")
@with_flags([PLUGIN_FLAG])
@json_flag
def command(kinds: tuple[str, ...], names_only: bool, plugin: tuple[str, ...], as_json: bool) -> None:
    """Show the registered components, their options and packages."""
    from .output import show, show_json

    with redirect_stdout(sys.stderr):
        plugins = catalogue(plugin)
        listed: dict[str, list[Any]] = {
            plural: [one.name if names_only else _describe(one) for one in plugins.components(_PLURALS[plural])]
            for plural in kinds or _PLURALS
        }
    if as_json:
        show_json({**listed, "failed_plugins": plugins.failures})
    elif names_only:
        show(*(name for names in listed.values() for name in names))
    else:
        for plural, components in listed.items():
            show(plural.capitalize())
            for one in components:
                show(f"  {one['name']} ({one['package']}): {one['summary']}")
                if one["options"]:
                    show("      " + " ".join(f"{key}={_text(value)}" for key, value in one["options"].items()))
            show("")


def _describe(component: "Component") -> dict[str, Any]:
    from ..config.validation import option_keys

    described = {"name": component.name, "package": component.package, "aliases": list(component.aliases)}
    try:
        options = {key: one.default if one.has_plain_default else None for key, one in option_keys(component).items()}
        return {**described, "summary": component.summary, "options": options, "preset": dict(component.preset)}
    except UsageError as error:
        return {**described, "summary": str(error), "options": {}, "preset": {}}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
