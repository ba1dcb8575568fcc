import copy
import subprocess
import sys

import pytest
import torch

from good_backbones.training.optimizers import adam


@pytest.mark.parametrize(("name", "torchs"), [("adam", torch.optim.Adam), ("adamw", torch.optim.AdamW)])
def test_steps_are_those_of_torch_also_after_resuming(name, torchs):
    def groups(model):
        return [{"params": list(model[0].parameters())}, {"params": list(model[1:].parameters()), "lr": 0.03}]

    def build():
        return adam(groups(ours), name, 0.01, 0.1, torch.device("cpu"))

    torch.manual_seed(0)
    ours = torch.nn.Sequential(torch.nn.Linear(5, 4), torch.nn.Linear(4, 4), torch.nn.Linear(4, 4))
    theirs, x = copy.deepcopy(ours), torch.randn(9, 5)
    optimizer, reference = build(), torchs(groups(theirs), lr=0.01, weight_decay=0.1)
    for step in range(8):
        for model, one in ((ours, optimizer), (theirs, reference)):
            model[: 2 + step % 2](x).square().sum().backward()  # the last layer has a gradient every other step
            one.step()
            one.zero_grad()
        if step == 4:
            state, optimizer = copy.deepcopy(optimizer.state_dict()), build()
            optimizer.load_state_dict(state)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.skipif(torch.__version__ < "2.4", reason="torch's own optimiser is used")
def test_a_run_starts_without_the_slow_imports():
    program = (
        "import sys; from good_backbones.cli import invoke;"
        "assert invoke('run --backbone DGAT --ood_alg VREx --max_epoch 1 --offline'.split()) == 0;"
        "print('imported', *{'torch._dynamo', 'torch_geometric', 'sklearn', 'matplotlib'} & set(sys.modules))"
    )
    found = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert found.stdout.splitlines()[-1] == "imported"
