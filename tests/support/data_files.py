"""Small files in the formats of the named data sets, and a web server for them."""

import io
import json
import pickle
import threading
import zipfile
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import scipy.sparse as sp

from good_backbones.api.dataset import SPLITS
from good_backbones.config import resolve_flags
from good_backbones.data.loading import load_dataset


def load(name, root=None, offline=True, **flags):
    return load_dataset(resolve_flags({"dataset": name, "dataset_root": root, "offline": offline, **flags}))


def sizes(graph):
    return [int(graph.masks[split].sum()) for split in SPLITS if split in graph.masks]


def dense(x):
    return x.toarray() if sp.issparse(x) else x


def edge_set(edge_index):
    return set(map(tuple, np.asarray(edge_index).T.tolist()))


def small_fields(nodes=60, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((nodes, 5)).astype(np.float32)
    return {"x": x, "edge_index": rng.integers(nodes, size=(2, 4 * nodes)), "y": np.arange(nodes) % 3}


def good_masks(nodes=60, names=("train", "id_val", "id_test", "val", "test")):
    part = np.arange(nodes) * len(names) // nodes
    return {f"{name}_mask": part == index for index, name in enumerate(names)}


def with_parents(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_csr_npz(path, x, edge_index, y):
    adjacency = sp.csr_matrix((np.ones(edge_index.shape[1], np.float32), tuple(edge_index)), shape=(len(y), len(y)))
    parts = ("data", "indices", "indptr", "shape")
    matrices = {"attr": sp.csr_matrix(x), "adj": adjacency}
    arrays = {f"{prefix}_{part}": getattr(matrix, part) for prefix, matrix in matrices.items() for part in parts}
    np.savez(with_parents(path), **arrays, labels=y, idx_to_node={0: "a pickled extra, as in the official files"})


def write_planetoid(root, nodes=620, train=20, test=50):
    """Cora's files, with the test nodes stored in reverse."""
    fields = small_fields(nodes)
    x, y = sp.csr_matrix(fields["x"] > 0, dtype=np.float32), np.eye(3, dtype=np.int32)[fields["y"]]
    test_nodes = np.arange(nodes - test, nodes)[::-1]
    neighbours = defaultdict(list)
    for source, target in fields["edge_index"].T.tolist():
        neighbours[source].append(target)
        neighbours[target].append(source)
    parts = {"x": x[:train], "allx": x[:-test], "tx": x[test_nodes], "graph": neighbours}
    parts.update(y=y[:train], ally=y[:-test], ty=y[test_nodes])
    folder = root / "Planetoid/Cora/raw"
    for part, value in parts.items():
        with_parents(folder / f"ind.cora.{part}").write_bytes(pickle.dumps(value, protocol=2))
    np.savetxt(folder / "ind.cora.test.index", test_nodes, "%d")
    return x.toarray(), fields["y"]


def write_arxiv(root, x, edge_index, y, year):
    for name, values in {"node-feat": x, "edge": edge_index.T, "node-label": y, "node_year": year}.items():
        path = with_parents(root / f"ogbn_arxiv/raw/{name}.csv.gz")
        pd.DataFrame(values).to_csv(path, header=False, index=False, compression={"method": "gzip", "compresslevel": 1})


def write_elliptic(root, per_step=6):
    """Each step is a path. A transaction's only feature besides a constant is its position in the file."""
    step = np.repeat(np.arange(1, 50), per_step)
    ids = np.random.default_rng(0).permutation(len(step)) + 230_000_001  # too large for float32
    classes = np.resize(["1", "2", "unknown"], len(step))
    folder = with_parents(root / "elliptic/_").parent
    features = pd.DataFrame({"id": ids, "step": step, "position": np.arange(len(step)), "constant": 0.5})
    features.to_csv(folder / "elliptic_txs_features.csv", header=False, index=False)
    edges = pd.DataFrame({"txId1": ids[:-1], "txId2": ids[1:]})[step[:-1] == step[1:]]
    edges.to_csv(folder / "elliptic_txs_edgelist.csv", index=False)
    pd.DataFrame({"txId": ids, "class": classes})[::-1].to_csv(folder / "elliptic_txs_classes.csv", index=False)
    return folder


def twitch_files(features_suffix="_features.json"):
    """By path in the data set's folder. Node 2 comes twice, with different labels."""
    rows = ["id,days,mature,views,partner,new_id"]
    rows += [f"9{node},1,{mature},5,False,{node}" for node, mature in ((2, True), (0, False), (1, True), (2, False))]
    contents = {
        "_target.csv": "\n".join(rows),
        "_edges.csv": "from,to\n0,1\n2,1\n",
        features_suffix: json.dumps({"1": [3169, 7, 7], "2": [], "0": [0]}),
    }
    languages = ("DE", "ENGB", "ES", "FR", "PTBR", "RU", "TW")
    return {f"{one}/musae_{one}{ending}": text.encode() for one in languages for ending, text in contents.items()}


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def reply(body=b"", status=200, length="true"):
    """`length` is what the server announces: the true one, another number, or None for nothing."""
    return status, body, len(body) if length == "true" else length


@contextmanager
def loopback_server():
    """`server.replies[path]` lists the answers to successive requests, and the last one repeats."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            replies = server.replies.get(self.path, [reply(status=404)])
            status, body, length = replies.pop(0) if len(replies) > 1 else replies[0]
            self.send_response(status)
            if length is not None:
                self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.replies, server.requests, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01})
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
