"""The shipped defaults reach what the documentation says, on the CPU."""

import pytest

import good_backbones


@pytest.mark.parametrize("split_seed", [0, 1, 2])
def test_vrex_and_irm_beat_erm_on_spurious_sbm(split_seed):
    erm, vrex, irm = (
        good_backbones.run(ood_alg=name, select="ood_val", runs=3, split_seed=split_seed, device="cpu").mean["ood_test"]
        for name in ("ERM", "VREx", "IRM")
    )
    assert min(vrex, irm) >= erm + 0.05


def test_the_main_job_on_coras_degree_shift(shared):
    data = {"dataset": "Cora", "domain": "degree", "shift_type": "covariate", "dataset_root": shared / "data"}
    result = good_backbones.run(backbone="DGAT", ood_alg="VREx", runs=3, offline=True, device="cpu", **data)
    assert result.dataset["sparse_features"] and result.mean["ood_test"] >= 0.81


@pytest.mark.parametrize(("backbone", "runs", "least"), [("GAT", 1, 0.815), ("GCN-", 5, 0.805)])
def test_baselines_on_coras_public_split(shared, backbone, runs, least):
    data = {"dataset": "Cora", "dataset_root": shared / "data", "offline": True}
    assert good_backbones.run(backbone=backbone, runs=runs, device="cpu", **data).mean["id_test"] >= least
