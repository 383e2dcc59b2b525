"""Jobs on a two-node Ray cluster on loopback, one node of which is killed while it works.

Arguments: STORE, SCRATCH, and further commands as JSON.
"""

import ipaddress
import json
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from citehop import jobs
from citehop.engine.sparse.csr import column_degrees
from citehop.jobs.cli import main
from citehop.jobs.runtime.ray_executor import loopback_only

store, scratch = sys.argv[1], Path(sys.argv[2])
with loopback_only():
    import ray
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    small = {"num_cpus": 1, "object_store_memory": 100 << 20}
    watchful = {"health_check_period_ms": 300, "health_check_initial_delay_ms": 0}
    cluster.add_node(include_dashboard=False, _system_config=watchful, **small)
    doomed = cluster.add_node(**small)
doomed_id, marker = doomed.node_id, scratch / "working"


def slow(graph, block):
    """A task on the doomed node never ends, and the other node holds back until there is one."""
    if ray.get_runtime_context().get_node_id() == doomed_id:
        marker.touch()
        time.sleep(600)
    wait_for(marker)
    return {"slow": column_degrees(graph.reads)[block.paper]}


def wait_for(path):
    for _ in range(2000):
        if path.exists():
            return
        time.sleep(0.05)
    raise TimeoutError(path)


def kill_node():
    wait_for(marker)
    cluster.remove_node(doomed, allow_graceful=False)


def addresses():
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            for connection in process.net_connections():
                yield from (ipaddress.ip_address(end.ip) for end in (connection.laddr, connection.raddr) if end)


try:
    main(
        ["materialize", "highorder", "--executor", "ray", "--address", cluster.address, "--store", store],
        standalone_mode=False,
    )
    seen = set(addresses())
    assert seen
    assert all((getattr(address, "ipv4_mapped", None) or address).is_loopback for address in seen), seen
    jobs.define(slow, columns={"slow": "The paper's readers"}, store=store)
    killer = threading.Thread(target=kill_node, daemon=True)
    killer.start()
    jobs.materialize("slow", executor="ray", store=store)
    killer.join()
    assert marker.exists()
    assert not doomed.any_processes_alive()
    jobs.score("counts", executor="ray", store=store)
    for command in json.loads(sys.argv[3]):
        main([*command, "--executor", "ray", "-q"], standalone_mode=False)
finally:
    ray.shutdown()
    cluster.shutdown()
