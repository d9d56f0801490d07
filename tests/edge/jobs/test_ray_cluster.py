import os
import signal
from pathlib import Path

import cv2
import pytest

from edge import BackendError
from edge.jobs import ray_cluster
from tests.support.images import make_square_frame
from tests.support.system import find_free_port, run_python

CRASHING_JOB_SCRIPT = """
import os, sys
from edge import cli
from edge.jobs import ray_cluster

class CrashingWorker(ray_cluster.RayWorker):
    def process_files(self, tasks):
        if any(task.input_path.stem == "crash" for task in tasks):
            os._exit(1)
        return super().process_files(tasks)

ray_cluster.RayWorker = CrashingWorker
sys.exit(cli.main(sys.argv[1:]))
"""


@pytest.fixture(autouse=True)
def loopback_cluster(monkeypatch):
    """Despite its name, this variable keeps Ray on the loopback interface on every platform."""
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")


@pytest.mark.slow
def test_two_nodes_match_local_job_after_worker_is_killed(invoke_run, monkeypatch, http_mock):
    cluster_utils = pytest.importorskip("ray.cluster_utils")
    image_count = 20 * ray_cluster.CHUNK_SIZE  # more chunks than two workers may have pending
    Path("in").mkdir()
    for index in range(image_count):
        cv2.imwrite(f"in/{index}.jpg", make_square_frame(index % 100, index // 5))
    assert invoke_run("in", "-o", "local")[0] == 0

    class KilledWorker(ray_cluster.RayWorker):
        def process_files(self, tasks):
            if any(task.index == 100 for task in tasks) and not Path("killed").exists():
                Path("killed").touch()
                super().process_files(tasks[:5])
                os.kill(os.getpid(), signal.SIGKILL)
            return super().process_files(tasks)

    monkeypatch.setattr(ray_cluster, "RayWorker", KilledWorker)
    node_options = {"num_cpus": 1, "num_gpus": 0, "object_store_memory": 100 * 2**20}
    with ray_cluster.disable_usage_reporting():
        cluster = cluster_utils.Cluster(
            initialize_head=True, head_node_args={**node_options, "include_dashboard": False}
        )
    try:
        cluster.add_node(**node_options)
        assert invoke_run("in", "-o", "ray", "--ray", cluster.address)[0] == 0
    finally:
        cluster.shutdown()
    assert Path("killed").exists()
    local, remote = ({path.name: path.read_bytes() for path in Path(name).iterdir()} for name in ("local", "ray"))
    assert len(local) == image_count
    assert remote == local


@pytest.mark.slow
def test_local_ray_job_skips_crashing_file_and_sends_no_http_request(tiny_model_path, monkeypatch, http_mock):
    """RAY_ADDRESS names a closed port, so the job would fail if --ray without an address tried to join a cluster."""
    pytest.importorskip("ray")
    Path("in").mkdir()
    for name in ("a", "crash", "z"):
        cv2.imwrite(f"in/{name}.png", make_square_frame())
    monkeypatch.setenv("RAY_ADDRESS", f"127.0.0.1:{find_free_port()}")
    model_options = ["--model", tiny_model_path, "--backend", "onnxruntime"]
    job = run_python("-c", CRASHING_JOB_SCRIPT, "run", "in", "-o", "out", "--ray", *model_options)
    assert job.returncode == 1
    assert "crash.png crashes its worker" in job.stderr
    assert sorted(os.listdir("out")) == ["a.png", "z.png"]
    assert "default_worker.py" in http_mock.read_programs()  # the mock reaches the processes that Ray starts
    assert http_mock.read_urls() == []


def test_http_mock_intercepts_ray_metadata_requests(http_mock):
    pytest.importorskip("ray")
    script = """
import requests.adapters
assert requests.adapters.HTTPAdapter.send.__name__ == "record_request"
from ray._common.usage import usage_lib
usage_lib.get_cluster_config_to_report("missing.yaml")
"""
    assert run_python("-c", script).returncode == 0
    assert "http://169.254.169.254/latest/meta-data/" in http_mock.read_urls()


@pytest.mark.parametrize(
    ("resources", "backend", "expected"),
    [
        ({"CPU": 8, "GPU": 2}, "auto", ray_cluster.WorkerPlan(2, True, "auto")),
        ({"CPU": 8, "GPU": 2}, "cpu", ray_cluster.WorkerPlan(8, False, "cpu")),
        ({"CPU": 8}, "auto", ray_cluster.WorkerPlan(8, False, "cpu")),
    ],
)
def test_only_workers_that_reserve_a_gpu_may_use_one(resources, backend, expected):
    assert ray_cluster.plan_workers(resources, backend) == expected


def test_gpu_backend_is_rejected_without_gpu_resources():
    with pytest.raises(BackendError, match="--backend cuda needs a GPU"):
        ray_cluster.plan_workers({"CPU": 8}, "cuda")
