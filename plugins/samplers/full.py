from good_backbones import ANY_LEVEL, Batch, Sampler


class FullBatch(Sampler):
    """One step an epoch, on the whole graph."""

    task_levels = ANY_LEVEL
    whole_graph = True

    def batches(self, whole: Batch, seed: int) -> list[Batch]:
        return [whole]
