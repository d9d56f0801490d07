"""Concurrent requests share a batch on a GPU, and use separate sessions on a CPU."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from edge import Saliency
from edge.inference.frame_processor import run_inference
from edge.server.service import batcher
from tests.support.gpu_fixtures import one_fake_gpu
from tests.support.http_service import encode_png, read_response, serve_in_thread, skip_without_serve_extra
from tests.support.images import compute_mean_abs_error, make_square_frame
from tests.support.models import make_brightness_graph, save_model
from tests.support.system import wait_until

skip_without_serve_extra()


@pytest.mark.slow
@one_fake_gpu
def test_gpu_batches_queued_requests_and_returns_each_its_own_mask(cuda_provider, brightness_model, monkeypatch):
    pytest.importorskip("warp")
    frames = [make_square_frame(x=14 * index) for index in range(8)]
    submit_frame = batcher.DynamicBatcher.submit_frame
    futures = []

    def submit_and_record(self, frame):
        future = submit_frame(self, frame)
        futures.append(future)
        return future

    monkeypatch.setattr(batcher.DynamicBatcher, "submit_frame", submit_and_record)
    model_path = save_model(make_brightness_graph(batch=4), "batched.onnx")
    with Saliency(model_path, "cuda") as saliency, serve_in_thread(saliency) as client:
        pool = saliency.session_pools.get_pool()
        with ExitStack() as busy_sessions:
            for _ in range(pool.size):
                busy_sessions.enter_context(pool.acquire())
            connections = [client.send_request("POST", "/v1/render?view=mask", encode_png(frame)) for frame in frames]
            wait_until(lambda: len(futures) == len(frames))
        masks = [read_response(connection).decode_image() for connection in connections]
        assert client.read_metric("batch_size_sum") == 8
        assert client.read_metric("batch_size_count") <= 4  # at worst 1, 1, 4 and 2
    for frame, mask in zip(frames, masks, strict=True):
        assert compute_mean_abs_error(mask, brightness_model(frame)) < 1


def test_cpu_runs_requests_concurrently(tiny_model_path, monkeypatch):
    barrier = threading.Barrier(2, timeout=10)

    def run_after_barrier(pool, frames):
        barrier.wait()
        return run_inference(pool, frames)

    monkeypatch.setattr("edge.core.system_info.count_usable_cores", lambda: 2)
    monkeypatch.setattr(batcher, "run_inference", run_after_barrier)
    with (
        Saliency(tiny_model_path, "onnxruntime", threads=2) as saliency,
        serve_in_thread(saliency) as client,
        ThreadPoolExecutor(2) as executor,
    ):
        assert [response.status for response in executor.map(client.post, ["/v1/regions"] * 2)] == [200, 200]
