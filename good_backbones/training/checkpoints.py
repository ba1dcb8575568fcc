"""Save nested state as safetensors, so that opening a checkpoint never runs code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from ..errors import UsageError
from ..files import atomic_path
from .results import FORMAT, check_format


def save_state(path: Path, state: Mapping[str, Any]) -> None:
    """Tensors are stored under their dotted paths, so a flat `state_dict` opens with `safetensors.torch.load_file`."""
    tensors: dict[str, Tensor] = {}

    def encode(value: Any, name: str) -> Any:
        if isinstance(value, Tensor):
            tensors[name] = value.detach().cpu().contiguous().clone()
            return {"tensor": name}
        if isinstance(value, Mapping):
            return {"dict": [[key, encode(item, f"{name}.{key}" if name else key)] for key, item in value.items()]}
        if isinstance(value, list | tuple):
            items = [encode(item, f"{name}.{index}") for index, item in enumerate(value)]
            return {"tuple": items} if isinstance(value, tuple) else items
        return value

    layout = encode(state, "")
    with atomic_path(path) as temporary:
        save_file(tensors, temporary, {"goodb": json.dumps({"format": FORMAT, "layout": layout})})


def load_state(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["goodb"])
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (OSError, KeyError, SafetensorError) as error:
        raise UsageError(f"Cannot read the checkpoint {path}: {error}.") from error
    check_format(header, path)

    def decode(value: Any) -> Any:
        if isinstance(value, list):
            return [decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "tensor" in value:
            return tensors[value["tensor"]]
        return tuple(decode(value["tuple"])) if "tuple" in value else {key: decode(v) for key, v in value["dict"]}

    return decode(header["layout"])
