import torch

from good_backbones import Learner, Output, hookimpl


class NearestMean(Learner):
    """Answers the class whose training nodes have the nearest mean features."""

    def learn(self, train, validation, seed):
        members = torch.nn.functional.one_hot(train.y, train.task.num_classes).T.float()
        return {"means": members @ train.graph.x[train.nodes] / members.sum(dim=1, keepdim=True).clamp_min(1)}

    def restore(self, state):
        self.means = state["means"]

    def forward(self, graph):
        distances = torch.cdist(graph.x, self.means.to(graph.device))
        return Output(self.task.from_class_logits(-distances), graph.x)


@hookimpl
def register_backbones(register):
    register("NearestMean", NearestMean, ignores_edges=True)
