"""A head without CPUs and one worker node, on loopback. Prints the address and the worker node's process id."""

import sys

from ray.cluster_utils import Cluster

NODE = {"num_gpus": 0, "resources": {"TPU": 0}, "node_ip_address": "127.0.0.1", "object_store_memory": 100_000_000}

if __name__ == "__main__":
    cluster = Cluster(initialize_head=True, head_node_args={**NODE, "num_cpus": 0, "include_dashboard": False})
    worker_node = cluster.add_node(**NODE, num_cpus=1)
    print("ready", cluster.address, worker_node.all_processes["raylet"][0].process.pid, flush=True)
    sys.stdin.read()
