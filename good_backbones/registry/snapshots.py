"""A class or function of the user's as bytes, with all that it refers to, as that is now."""

import dis
import hashlib
import io
import pickle
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import _lru_cache_wrapper
from importlib import import_module
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle
import torch

from .sources import Sources, is_users

_BY_TEXT = {"globals", "eval", "exec"}
_SET_BY_PYG = {"propagate": "collect", "edge_updater": "edge_collect"}
"""What PyG puts on a layer's class when the first such layer is built."""


class Snapshot(NamedTuple):
    pickled: bytes
    imports: frozenset[str]
    """The modules that its functions import as they run, and which it therefore does not hold."""

    @classmethod
    def of(cls, factory: Callable[..., Any]) -> "Snapshot":
        """Equal bytes mean equal code and values. Libraries are only named."""
        with io.BytesIO() as file, ExitStack() as cleanup:
            pickler = _Pickler(file, cleanup)
            pickler.dump(factory)
            return cls(file.getvalue(), frozenset(pickler.imports))

    def digest(self, module: str) -> str:
        """With the user's files that it only names. `module` is the factory's, which counts even if installed."""
        for name in self.imports:
            with suppress(ImportError):
                import_module(name)
        named = {*filter(is_users, self.imports), *(() if module == "__main__" or is_users(module) else (module,))}
        return hashlib.sha256(self.pickled + Sources(sorted(named), module).digest().encode()).hexdigest()[:16]


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, cleanup: ExitStack) -> None:
        super().__init__(file, protocol=4)
        self.imports: set[str] = set()
        self._cleanup = cleanup

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, _lru_cache_wrapper):  # it would be saved by name
            return _itself, (obj.__wrapped__,)
        if type(obj) is torch.Tensor and obj.layout == torch.strided and obj.dtype != torch.bfloat16:
            return _tensor, (obj.numpy(force=True), obj.device, obj.requires_grad)  # torch would add its address
        if isinstance(obj, CodeType):
            self._read(obj)
            # The same text in another cell is the same code.
            return self.dispatch_table[CodeType](obj.replace(co_filename="<saved backbone>", co_firstlineno=1))
        if isinstance(obj, type | FunctionType | ModuleType):
            self._by_value(obj.__name__ if isinstance(obj, ModuleType) else obj.__module__)
        reduced = super().reducer_override(obj)
        if reduced is NotImplemented:
            return reduced
        if isinstance(obj, FunctionType):  # PyG evaluates annotations that are text, and their names are not saved
            reduced[2][1]["__annotations__"] = {k: v for k, v in obj.__annotations__.items() if not isinstance(v, str)}
        return _detached(*reduced) if isinstance(obj, type) else reduced

    def _by_value(self, module: str | None) -> None:
        if module and is_users(module) and module not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[module])
            self._cleanup.callback(cloudpickle.unregister_pickle_by_value, sys.modules[module])

    def _read(self, code: CodeType) -> None:
        imported = ""
        for step in dis.get_instructions(code):
            if step.opname == "IMPORT_NAME":
                self.imports.add(imported := step.argval)
            elif step.opname == "IMPORT_FROM":
                self.imports.add(f"{imported}.{step.argval}")
            elif step.opname == "LOAD_GLOBAL" and step.argval in _BY_TEXT:
                raise pickle.PicklingError(f"{code.co_name} calls {step.argval}(), which hides what it uses")


def _detached(make: Callable[..., type], arguments: tuple[Any, ...], state: Any = None, *rest: Any) -> tuple[Any, ...]:
    """A class that loads as a new one. With cloudpickle's random id, loading would overwrite the user's own."""
    if state is None:
        return make, arguments
    attributes = {name: value for name, value in state[0].items() if name != "__slotnames__"}
    for method, helper in _SET_BY_PYG.items():
        original, generated = attributes.pop(f"_orig_{method}", None), attributes.pop(f"_jinja_{method}", None)
        if generated is not original:
            attributes.pop(method, None)
            attributes.pop(helper, None)
    # PyG looks up a layer's module, which another process may lack.
    return make, (*arguments[:-2], None, None), ({**attributes, "__module__": __name__}, state[1]), *rest


def _tensor(values: Any, device: torch.device, requires_grad: bool) -> torch.Tensor:
    return torch.tensor(values, device=device, requires_grad=requires_grad)


def _itself(value: Any) -> Any:
    return value
