"""torch's Adam and AdamW, with less around the update.

torch wraps an optimiser's methods for `torch.compile`, whose import takes as long as that of torch itself. And on a
small graph, its bookkeeping takes longer than the fused update.
"""

import inspect
import math
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer


def adam(groups: list[dict[str, Any]], name: str, lr: float, weight_decay: float, device: torch.device) -> Optimizer:
    fused_on_cpu = device.type == "cpu" and torch.__version__ >= "2.4"
    kinds = (_Adam, _AdamW) if fused_on_cpu else (torch.optim.Adam, torch.optim.AdamW)
    return kinds[name == "adamw"](groups, lr=lr, weight_decay=weight_decay, fused=fused_on_cpu or device.type == "cuda")


def one_cycle(progress: float) -> float:
    """The share of the learning rate: up from a tenth in the first tenth of training, and then down a cosine."""
    return 0.1 + 9 * progress if progress < 0.1 else 0.505 + 0.495 * math.cos(math.pi * (progress - 0.1) / 0.9)


class _Direct(Optimizer):
    add_param_group = inspect.unwrap(Optimizer.add_param_group)
    state_dict = inspect.unwrap(Optimizer.state_dict)
    load_state_dict = inspect.unwrap(Optimizer.load_state_dict)

    def zero_grad(self, set_to_none: bool = True) -> None:
        if not set_to_none:
            super().zero_grad(set_to_none)
        for group in self.param_groups if set_to_none else ():
            for parameter in group["params"]:
                parameter.grad = None

    def step(self, closure: Any = None) -> Any:
        moving = [[one for one in group["params"] if one.grad is not None] for group in self.param_groups]
        is_unusual = any(group["amsgrad"] or not group["fused"] for group in self.param_groups)
        if closure or is_unusual or any(one.grad.is_sparse for some in moving for one in some):
            return super().step(closure)
        with torch.no_grad():
            for group, parameters in zip(self.param_groups, moving, strict=True):
                if parameters:
                    self._update(group, parameters)
        return None

    step.hooked = True  # type: ignore[attr-defined]  # or torch wraps it for the profiler

    def _update(self, group: dict[str, Any], parameters: list[Tensor]) -> None:
        for one in (one for one in parameters if not self.state[one]):
            self.state[one].update(
                step=torch.zeros(()), exp_avg=torch.zeros_like(one), exp_avg_sq=torch.zeros_like(one)
            )
        steps, means, squares = (
            [self.state[one][key] for one in parameters] for key in ("step", "exp_avg", "exp_avg_sq")
        )
        torch._foreach_add_(steps, 1)
        is_decoupled = group.get("decoupled_weight_decay", isinstance(self, torch.optim.AdamW))
        update: Any = torch._fused_adamw_ if is_decoupled else torch._fused_adam_
        options = {key: group[key] for key in ("lr", "weight_decay", "eps", "amsgrad", "maximize")}
        first, second = group["betas"]
        update(
            parameters,
            [one.grad for one in parameters],
            means,
            squares,
            [],
            steps,
            beta1=first,
            beta2=second,
            **options,
        )


class _Adam(_Direct, torch.optim.Adam):
    pass


class _AdamW(_Direct, torch.optim.AdamW):
    pass
