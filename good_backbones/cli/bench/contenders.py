"""The programs that are timed. Each runs in its own process, so that its peak memory is its own."""

import contextlib
import multiprocessing
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path

import torch

from ... import ops
from ...config import Config
from ...errors import RunFailed
from ...evaluation.problem import Problem
from ...storage.checkpoints import load_state
from ...storage.folders import RunFolder
from ...training.stored_run import train_seed
from .pyg_models import MODELS, sparse_input
from .shapes import Shape

OURS, PYG, PYG_SPARSE, PYG_COMPILED = "good-backbones", "PyG", "PyG, sparse adjacency", "PyG, torch.compile"
OURS_CSR, OURS_BF16 = f"{OURS}, csr", f"{OURS}, bf16"
REFERENCE_FILE = "reference.safetensors"
TOLERANCE = 1e-4

EndOfEpoch = Callable[..., None]


@dataclass(frozen=True)
class Case:
    shape: Shape
    backbone: str
    threads: int
    folder: Path
    """Holds the weights and logits that the baselines must match, and our run folder."""
    device: str = "cpu"
    """With its index, if it has one."""
    portable: bool = False
    """On the CPU too, our side takes the path of a GPU."""

    def config(self, precision: str = "float32") -> Config:
        return self.shape.config(self.backbone, self.threads, str(self.folder), self.device, precision)

    def problem(self) -> Problem:
        return Problem(self.shape.dataset(self.config()), torch.device(self.device))

    def path(self) -> contextlib.AbstractContextManager[None]:
        return ops.portable() if self.portable and self.device == "cpu" else contextlib.nullcontext()

    def wait(self) -> None:
        """Until the device has done all that it was given."""
        if self.device != "cpu":
            torch.cuda.synchronize(self.device)


class Contender:
    """A process that trains without end, and only when it is its turn. `train` replaces the program of that name."""

    def __init__(self, name: str, case: Case, train: Callable[[EndOfEpoch], None] | None = None) -> None:
        context = multiprocessing.get_context("spawn")
        self.name, self.seconds, self.epochs, self.peak_bytes = name, 0.0, 0, 0
        self.peak_device_bytes: int | None = None
        self.turns: list[float] = []
        """The seconds per epoch of each."""
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(name, case, train, far_end), daemon=True)
        self._process.start()
        far_end.close()
        self._receive()  # the first epoch, which pays for preparation and compiling, is not counted

    def take_turn(self, seconds: float) -> None:
        """Whole epochs, until `seconds` have passed."""
        self._pipe.send(seconds)
        spent, epochs, self.peak_bytes, self.peak_device_bytes = self._receive()
        self.seconds, self.epochs = self.seconds + spent, self.epochs + epochs
        self.turns.append(spent / epochs)

    def close(self) -> None:
        self._pipe.close()  # ends its wait for a turn, so that it can clean up
        self._process.join(timeout=30)
        self._process.kill()
        self._process.join()

    def _receive(self) -> tuple[float, int, int, int | None]:
        try:
            reply = self._pipe.recv()
        except EOFError:
            reply = "its process was killed, probably for lack of memory"
        if isinstance(reply, str):
            self.close()
            raise RunFailed(f"{self.name}: {reply}")
        return reply


def _serve(name: str, case: Case, train: Callable[[EndOfEpoch], None] | None, pipe: Connection) -> None:
    warnings.simplefilter("ignore")
    for module in ("numba", "torch._dynamo"):  # loaded lazily by one side or both
        import_module(module)
    torch.set_num_threads(case.threads)
    after_imports = _peak_bytes()
    start, allowed, epochs = time.perf_counter(), 0.0, 0

    def end_of_epoch(*_: object) -> None:
        nonlocal start, allowed, epochs
        epochs += 1
        case.wait()
        if (spent := time.perf_counter() - start) >= allowed:
            on_device = None if case.device == "cpu" else torch.cuda.max_memory_allocated(case.device)
            pipe.send((spent, epochs, _peak_bytes() - after_imports, on_device))
            allowed, epochs = pipe.recv(), 0
            start = time.perf_counter()

    try:
        if train:
            train(end_of_epoch)
        elif name in (OURS, OURS_CSR, OURS_BF16):
            _train_ours(name, case, end_of_epoch)
        else:
            _train_pyg(name, case, end_of_epoch)
    except Exception as error:
        with contextlib.suppress(OSError):
            pipe.send(f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200]}")


def _train_ours(name: str, case: Case, end_of_epoch: EndOfEpoch) -> None:
    """What `goodb run` does, with its scoring, logging and checkpoints."""
    config = case.config("bf16" if name == OURS_BF16 else "float32")
    with case.path(), ops.sparse_path("csr" if name == OURS_CSR else "bags"):
        train_seed(config, case.problem(), 0, end_of_epoch, RunFolder(case.folder / name))


def _train_pyg(name: str, case: Case, end_of_epoch: EndOfEpoch) -> None:
    config, device = case.config(), torch.device(case.device)
    dataset = case.shape.dataset(config)
    (data,) = dataset.graphs
    x = torch.from_numpy(data.x.toarray() if hasattr(data.x, "toarray") else data.x).to(device)
    edges, y, train = (torch.from_numpy(one).to(device) for one in (data.edge_index, data.y, data.masks["train"]))
    sparse = name == PYG_SPARSE
    edges = sparse_input(edges, len(x)) if sparse else edges
    module = MODELS[case.backbone](
        x.shape[1], 1 if dataset.one_logit else dataset.num_classes, config.backbone.options, sparse
    )
    reference = load_state(case.folder / REFERENCE_FILE)
    module.copy_weights(reference["weights"])
    module.to(device)
    model = torch.compile(module) if name == PYG_COMPILED else module

    @torch.no_grad()
    def evaluate() -> torch.Tensor:
        module.eval()
        return model(x, edges)

    error = float((evaluate().cpu() - reference["logits"]).abs().max() / reference.pop("logits").abs().max())
    if not error <= TOLERANCE:
        raise RunFailed(f"its logits differ from ours by {error:.1e} of their range")
    del reference
    optimizer = torch.optim.Adam(module.parameters(), lr=config.train.lr)
    while True:
        module.train()
        optimizer.zero_grad()
        logits = model(x, edges)[train]
        if dataset.one_logit:
            torch.nn.functional.binary_cross_entropy_with_logits(logits[:, 0], y[train].float()).backward()
        else:
            torch.nn.functional.cross_entropy(logits, y[train]).backward()
        optimizer.step()
        evaluate().argmax(dim=1)
        end_of_epoch()


def _peak_bytes() -> int:
    if sys.platform == "linux":  # `ru_maxrss` would start at the parent's peak
        line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
        return int(line.split()[1]) * 1024
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return 0
