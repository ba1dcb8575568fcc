"""Save nested state as safetensors, so that opening a checkpoint never runs code."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ..errors import UsageError
from ..files import atomic_path
from .results import FORMAT, check_format


def save_state(path: Path, state: Mapping[str, Any]) -> None:
    """Tensors are stored under their dotted paths, so a flat `state_dict` opens with `safetensors.torch.load_file`."""
    tensors: dict[str, Tensor] = {}

    def encode(value: Any, name: str) -> Any:
        if isinstance(value, Tensor):
            tensors[name] = value.detach().cpu().clone(memory_format=torch.contiguous_format)
            return {"tensor": name}
        if isinstance(value, Mapping):
            return {"dict": [[key, encode(item, f"{name}.{key}" if name else key)] for key, item in value.items()]}
        if isinstance(value, list | tuple):
            items = [encode(item, f"{name}.{index}") for index, item in enumerate(value)]
            return {"tuple": items} if isinstance(value, tuple) else items
        return value

    layout = encode(state, "")
    header = {"format": FORMAT, "layout": layout, "checksum": _checksum(layout, tensors)}
    with atomic_path(path) as temporary:
        temporary.write_bytes(save(tensors, {"goodb": json.dumps(header)}))


def load_state(path: Path, remedy: str = "Restore it from a copy, or delete its folder and train again.") -> dict:
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["goodb"])
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (OSError, KeyError, ValueError, SafetensorError) as error:
        raise UsageError(f"Cannot read the checkpoint {path}: {error}. {remedy}") from error
    check_format(header, path)
    # The first release wrote no checksum.
    if "layout" not in header or header.get("checksum") not in (None, _checksum(header["layout"], tensors)):
        raise UsageError(f"The checkpoint {path} is damaged: its content is not what was saved. {remedy}")

    def decode(value: Any) -> Any:
        if isinstance(value, list):
            return [decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "tensor" in value:
            return tensors[value["tensor"]]
        return tuple(decode(value["tuple"])) if "tuple" in value else {key: decode(v) for key, v in value["dict"]}

    return decode(header["layout"])


def _checksum(layout: Any, tensors: Mapping[str, Tensor]) -> int:
    checksum = zlib.crc32(json.dumps(layout).encode())
    for name, tensor in sorted(tensors.items()):
        checksum = zlib.crc32(f"{name} {tensor.dtype} {list(tensor.shape)}".encode(), checksum)
        if tensor.numel():
            checksum = zlib.crc32(tensor.flatten().view(torch.uint8).numpy().data, checksum)
    return checksum
