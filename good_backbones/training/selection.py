"""Choose an epoch by a validation score."""

from dataclasses import dataclass


@dataclass
class Selection:
    """The first epoch with the best score, among those up to the point where `patience` runs out.

    Each validation split has its own patience, so what one picks never depends on the other.
    """

    patience: int | None = None
    first_epoch: int = 1
    """Earlier ones are a warm-up: their model is ERM's, and must not be reported under another name."""
    epoch: int = 0
    score: float = float("-inf")
    settled: bool = False

    def offer(self, epoch: int, score: float) -> bool:
        """Whether this epoch is the new choice."""
        if self.settled or epoch < self.first_epoch:
            return False
        if score > self.score:
            self.epoch, self.score = epoch, score
            return True
        self.settled = self.patience is not None and epoch - self.epoch >= self.patience
        return False
