import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata as hparams

import good_backbones
from good_backbones import UsageError
from good_backbones.cli import invoke
from good_backbones.config import resolve_flags
from good_backbones.storage.folders import RunFolder
from good_backbones.training.experiment import run_config
from support.graphs import SMALL, several_graphs, trainer_for
from support.third_party import for_nodes


def flags(options=None, **changes):
    return {"max_epoch": 6, "dim_hidden": 16, "device": "cpu", "set": {**SMALL, **(options or {})}, **changes}


def folder_of(result):
    return RunFolder(Path(result.runs[0].dir))


def assert_same_run(one, other):
    assert one.read_history() == other.read_history()
    assert one.read_result()["selected"] == other.read_result()["selected"]
    for name in ("last", "id_val", "ood_val"):
        torch.testing.assert_close(*(load_file(f.checkpoint(name)) for f in (one, other)), rtol=0, atol=0)


def scalars(folder):
    events = EventAccumulator(str(folder.path), {"scalars": 0}).Reload()
    return {tag: [(event.step, event.value) for event in events.Scalars(tag)] for tag in events.Tags()["scalars"]}


CASES = [{"ood_alg": name} for name in for_nodes("algorithm")] + [
    {"ood_alg": "GroupDRO", "options": {"ood.running": True}, "train_bs": 40, "num_steps": 2},
    {"backbone": "MGAT", "regularizer": "DropEdge", "energies": True, "options": {"train.mile_stones": [4]}},
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: "-".join(str(v) for v in case.values() if isinstance(v, str)))
def test_ctrl_c_and_the_same_command_equal_an_uninterrupted_run(case):
    config, epochs = resolve_flags(flags(**case)), []

    def interrupt(seed, record):
        if record["epoch"] == 3:
            os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    with pytest.raises(KeyboardInterrupt):
        run_config(config, on_epoch=interrupt)
    signal.signal(signal.SIGINT, previous)
    resumed = folder_of(run_config(config, on_epoch=lambda seed, record: epochs.append(record["epoch"])))
    whole = folder_of(good_backbones.run(**flags(**case, out="whole")))
    assert epochs == [4, 5, 6] and not resumed.resume.exists()
    assert_same_run(resumed, whole)
    assert scalars(resumed) == scalars(whole)


def test_a_killed_process_resumes_from_its_last_checkpoint():
    arguments = flags(ood_alg="DANN", max_epoch=8)
    script = f"""
import os, signal
from good_backbones.cli import invoke
from good_backbones.config import resolve_flags
from good_backbones.training import experiment, stored_run
stored_run.SAVE_EVERY_SECONDS = 0  # saves after the first epoch, and then not for a long time
stored_run.SAVING_SHARE = 1e-9
kill = lambda seed, record: record["epoch"] == 5 and os.kill(os.getpid(), signal.SIGKILL)
experiment.run_config(resolve_flags({arguments}), on_epoch=kill)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    epochs = []
    resumed = run_config(resolve_flags(arguments), on_epoch=lambda seed, record: epochs.append(record["epoch"]))
    assert epochs == [2, 3, 4, 5, 6, 7, 8]
    assert_same_run(folder_of(resumed), folder_of(good_backbones.run(**arguments, out="whole")))


def test_a_finished_seed_is_reused_and_more_can_be_added():
    first, seeds = good_backbones.run(**flags()), set()
    more = run_config(resolve_flags(flags(runs=2)), on_epoch=lambda seed, record: seeds.add(seed))
    assert more.runs[0] == first.runs[0] and seeds == {207}


def test_different_configurations_never_share_a_folder():
    changes = [
        {},
        {"lr": 0.02},
        {"select": "ood_val"},
        {"split_seed": 1},
        {"exp_round": 2},
        {"norm": "none"},
        {"options": {"model.gamma": 0.2}},
        {"regularizer": "DropEdge"},
        {"options": {"regularizer.DropEdge.rate": 0.5}},
    ]
    assert len({good_backbones.run(**flags(max_epoch=1, **change)).runs[0].dir for change in changes}) == len(changes)


def test_the_stored_configuration_runs_again_to_the_same_numbers():
    first = folder_of(good_backbones.run(**flags(backbone="MGAT", ood_alg="EERM", exp_round=3)))
    assert_same_run(first, folder_of(good_backbones.run(config_path=first.config, out="again")))
    assert json.loads(first.versions.read_text())["torch"].startswith(torch.__version__.partition("+")[0])


@pytest.mark.parametrize("rule", ["id_val", "ood_val"])
def test_each_rules_checkpoint_gives_its_reported_scores(rule):
    result = good_backbones.run(**flags(max_epoch=25, select=rule))
    folder, (run,) = folder_of(result), result.runs
    best = max(folder.read_history(), key=lambda record: record["scores"][rule])
    assert (run.epoch, run.scores) == (best["epoch"], best["scores"])
    trainer = trainer_for()
    trainer.model.load_state_dict(load_file(folder.checkpoint(rule)))
    nodes, y = trainer.problem.scored[0].splits["ood_test"]
    correct = trainer.model.evaluate(trainer.batch.graph).logits[nodes].argmax(dim=1) == y
    assert run.scores["ood_test"] == pytest.approx(correct.double().mean().item())


@pytest.mark.parametrize("dataset", [None, several_graphs()], ids=["one graph", "several"])
def test_without_test_curves_the_results_are_the_same(dataset):
    settings = {"dataset": dataset, "max_epoch": 25, "patience": 5, "energies": True, "device": "cpu"}
    full, blind = (folder_of(good_backbones.run(**settings, set={"train.test_curves": on})) for on in (True, False))
    assert blind.read_result()["selected"] == full.read_result()["selected"]
    assert blind.read_result()["selected"]["ood_val"]["epoch"] < len(blind.read_history())
    unseen = dict.fromkeys(("id_test", "ood_test", "gap"))
    assert [one["scores"] for one in blind.read_history()] == [one["scores"] | unseen for one in full.read_history()]
    assert {"final/ood_test", "score/ood_val"} <= set(scalars(blind)) and "score/ood_test" not in scalars(blind)
    assert invoke(["report", "runs", "--format", "html"]) == 0


def test_tensorboard_holds_losses_risks_scores_energies_and_hyperparameters():
    result = good_backbones.run(**flags(ood_alg="VREx", regularizer="Mahalanobis", energies=True))
    folder = folder_of(result)
    logged, last = scalars(folder), folder.read_history()[-1]
    for group, key in (("loss", "losses"), ("risk", "risks"), ("score", "scores")):
        for name, value in last[key].items():
            assert logged[f"{group}/{name}"][-1] == (6, pytest.approx(value))
    assert {"loss/task", "loss/vrex", "loss/Mahalanobis", "risk/2", "score/gap"} <= set(logged)
    assert logged["final/ood_test"] == [(result.runs[0].epoch, pytest.approx(result.mean["ood_test"]))]
    energies = dict(logged["energy_dirichlet_scale_free/layer_1"])
    assert energies[result.runs[0].epoch] == pytest.approx(result.runs[0].energies[0]["dirichlet_scale_free"])
    events = EventAccumulator(str(folder.path)).Reload()
    assert "metric_spectrum/layer_1" in events.Tags()["histograms"]
    session = hparams.parse_session_start_info_plugin_data(*events.PluginTagToContent("hparams").values())
    assert session.hparams["model.gamma"].number_value == 0.5
    assert [session.hparams[name].string_value for name in ("algorithm", "backbone")] == ["VREx", "DGAT"]
    assert session.group_name == f"seed110 {folder.path.parent.name}"


def test_a_later_format_and_a_damaged_checkpoint_are_refused_and_kept():
    folder = folder_of(good_backbones.run(**flags()))
    folder.result.write_text(json.dumps({"format": 99}))
    with pytest.raises(UsageError, match="format 99"):
        good_backbones.run(**flags())
    folder.result.unlink()
    folder.resume.write_bytes(b"damaged")
    with pytest.raises(UsageError, match="Cannot read the checkpoint"):
        good_backbones.run(**flags())
    assert folder.resume.read_bytes() == b"damaged"


def test_a_run_leaves_the_callers_random_stream_and_threads_alone():
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    good_backbones.run(**flags(max_epoch=1, threads=2))
    assert torch.get_rng_state().equal(state) and torch.get_num_threads() == threads
