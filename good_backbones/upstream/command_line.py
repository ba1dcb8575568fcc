"""Run GOOD's `goodtg`, refusing the flags that it would ignore."""

import builtins
import logging
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_origin

from ..config import load_yaml
from ..errors import UsageError, suggestion
from ..registry import Catalogue
from .installation import import_good, install
from .settings import PREFIX, plugins_of

_OUR_FLAGS = ("backbone", "regularizer", "norm", "set", "plugin")


def run_goodtg(config_path: str, words: Sequence[str], **flags: Any) -> int:
    """`words` are GOOD's own flags, and `flags` are the keywords of `install`. Returns GOOD's exit status."""
    path = _find_config(config_path)
    config = load_yaml(path)
    if missing := [key for key in ("task", "dataset", "model", "train", "ood") if not config.get(key)]:
        raise UsageError(f"{path} lacks {', '.join(missing)}. List one of GOOD's own files under its 'includes'.")
    given = _checked(words, config)
    if flags.get("backbone") and "model_name" in given:
        raise UsageError("--backbone and --model_name set the same thing. Give only one.")
    install(**flags)
    if not flags.get("backbone"):
        name = "".join(given.get("model_name", ())) or config["model"].get("model_name")
        _refuse_unknown_model(str(name), plugins_of(config))
    arguments = [word for name, values in given.items() for word in (f"--{name}", *values)]
    with _as_process(["goodtg", "--config_path", str(path), *arguments]):
        try:
            import_good("kernel.main").goodtg()
        except SystemExit as stop:
            return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    return 0


def _refuse_unknown_model(name: str, plugins: Catalogue) -> None:
    models = import_good().register.models
    if name not in models and plugins.find("backbone", name.removeprefix(PREFIX)) is None:
        raise UsageError(f"Unknown model '{name}'. {suggestion(name, models)}")


def _find_config(given: str) -> Path:
    """From the working folder, or else as GOOD does, from its own `configs`."""
    shipped = Path(import_good("definitions").ROOT_DIR) / "configs"
    for path in (Path(given).expanduser(), shipped / given):
        if path.is_file():
            return path.resolve()
    raise UsageError(f"The configuration {given} does not exist, here or under {shipped}.")


def _checked(words: Sequence[str], config: Mapping[str, Any]) -> dict[str, list[str]]:
    """The values of each flag. GOOD reads a flag only if it declares it and the configuration has its key."""
    module = import_good("utils.args")
    parsers = (module.CommonArgs, module.DatasetArgs, module.ModelArgs, module.TrainArgs, module.OODArgs)
    types = {name: kind for parser in parsers for name, kind in parser.__annotations__.items()}
    keys = {name for key, value in config.items() for name in (value if isinstance(value, Mapping) else [key])}
    given: dict[str, list[str]] = {}
    name = None
    for word in words:
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            if name not in types.keys() & keys:
                raise UsageError(
                    f"GOOD would ignore --{name}: its configuration has no such key."
                    if name in types and name not in config
                    else f"Unknown flag --{name}. {suggestion(name, [*types.keys() & keys, *_OUR_FLAGS])}"
                )
            if name in given:
                raise UsageError(f"--{name} is given more than once.")
            given[name] = [value] if equals else []
        elif name is None or types[name] is bool or (given[name] and get_origin(types[name]) is not list):
            raise UsageError(f"Unexpected value '{word}'{f' after --{name}' if name else ''}.")
        else:
            given[name].append(word)
    if "extra_param" in given:  # our parser joins these
        given["extra_param"] = " ".join(given["extra_param"]).strip("[]").replace(",", " ").split()
    return given


@contextmanager
def _as_process(arguments: list[str]) -> Iterator[None]:
    """GOOD reads `sys.argv`, and its logger takes over `print` and both streams."""
    before = sys.argv, sys.stdout, sys.stderr, builtins.print
    sys.argv = arguments
    try:
        yield
    finally:
        sys.stdout.flush()
        sys.argv, sys.stdout, sys.stderr, builtins.print = before
        logger = logging.root.manager.loggerDict.get("GNN_log")
        for handler in list(getattr(logger, "handlers", ())):
            logger.removeHandler(handler)  # type: ignore[union-attr]
            handler.close()
