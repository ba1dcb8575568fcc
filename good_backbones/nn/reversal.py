from torch import Tensor


def reverse_gradient(x: Tensor, strength: float) -> Tensor:
    """`x` on the way forward; on the way back, the gradient times `-strength`."""
    return x.detach() - strength * (x - x.detach())
