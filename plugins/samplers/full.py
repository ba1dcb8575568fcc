from good_backbones import Batch, Sampler


class FullBatch(Sampler):
    """One step an epoch, on the whole graph."""

    whole_graph = True

    def batches(self, whole: Batch, seed: int) -> list[Batch]:
        return [whole]
