"""Batching, concurrency and ordering of a stream's frames."""

import itertools
import threading
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from edge import BackendError, Saliency
from edge.backends.session import Session
from edge.inference import result as result_module
from edge.inference import scheduler
from edge.inference.frame_processor import FrameProcessor, run_inference
from edge.media.frame import Frame, StreamInfo
from edge.postprocess import segmented_frame
from edge.sources.demo import DemoSource
from tests.support.gpu_fixtures import one_fake_gpu
from tests.support.images import compute_mean_abs_error, load_photo, make_moving_square_frames, make_square_frame
from tests.support.media import write_video
from tests.support.models import make_brightness_graph, save_model
from tests.support.system import wait_until


def make_live_frame(image):
    return Frame(image, 0.0, StreamInfo("test", is_live=True))


def patch_demo_frames(monkeypatch, generate_frames):
    monkeypatch.setattr(DemoSource, "read_frames", lambda source, frame_ops: generate_frames())


def open_batch_of_eight():
    return Saliency(save_model(make_brightness_graph(batch=8), "batch8.onnx"), "tensorrt")


def test_json_output_never_upsamples_a_mask(invoke_run, monkeypatch):
    monkeypatch.setattr(segmented_frame, "resize_mask", lambda *_: pytest.fail("a mask was upsampled"))
    monkeypatch.setattr(result_module.Result, "render_image", lambda *_: pytest.fail("a view was rendered"))
    video_path = write_video("a.mp4", make_moving_square_frames(5))
    assert invoke_run(video_path, "--json", "out.jsonl")[0] == 0
    assert Path("out.jsonl").read_text().count('"box"') == 5


def test_concurrent_inference_yields_results_in_order(tiny_model_path, brightness_model, monkeypatch):
    frames = make_moving_square_frames(24)
    infer = Session.infer
    expected_masks = [brightness_model(frame) for frame in frames]
    with Saliency(tiny_model_path, "onnxruntime", threads=3) as saliency:
        barrier = threading.Barrier(3, timeout=30)  # needs three concurrent calls, and releases them in any order
        monkeypatch.setattr(Session, "infer", lambda self, batch: (barrier.wait(), infer(self, batch))[1])
        results = list(saliency.stream(frames, smooth=False))
    assert [result.index for result in results] == list(range(24))
    assert all(map(np.array_equal, (result.mask for result in results), expected_masks))


@one_fake_gpu
def test_one_file_fills_gpu_batches(gpu, trt, brightness_model, batch_sizes, monkeypatch):
    monkeypatch.setattr(scheduler, "BATCH_TIMEOUT_SECONDS", None)
    frames = make_moving_square_frames(30)
    with open_batch_of_eight() as saliency:
        batch_sizes.clear()
        masks = [result.mask for result in saliency.stream(frames, smooth=False)]
    assert sorted(batch_sizes) == [6, 8, 8, 8]  # two sessions run them, in either order
    assert len(masks) == len(frames)
    assert max(map(compute_mean_abs_error, masks, map(brightness_model, frames))) < 0.5
    assert not gpu.has_leaks


@one_fake_gpu
@pytest.mark.parametrize(("is_live", "batch_timeout"), [(True, None), (False, scheduler.BATCH_TIMEOUT_SECONDS)])
def test_partial_batch_does_not_wait_for_a_stalled_source(trt, monkeypatch, is_live, batch_timeout):
    released = threading.Event()

    def generate_then_stall():
        yield Frame(load_photo(), 0.0, StreamInfo("test", is_live=is_live))
        released.wait()

    patch_demo_frames(monkeypatch, generate_then_stall)
    monkeypatch.setattr(scheduler, "BATCH_TIMEOUT_SECONDS", batch_timeout)
    with open_batch_of_eight() as saliency, closing(saliency.stream("demo")) as results:
        assert next(results).index == 0
        released.set()


@one_fake_gpu
def test_live_frames_accumulate_into_one_batch_while_every_session_is_busy(trt, monkeypatch):
    source_count = 5
    submitted_sizes = []
    preprocessed_count = itertools.count(1)
    next_source = threading.Semaphore(1)
    all_preprocessed = threading.Event()
    finished = threading.Event()
    preprocess = FrameProcessor.preprocess

    def generate_one_frame():
        assert next_source.acquire(timeout=30)
        yield make_live_frame(load_photo())
        finished.wait(30)

    def count_and_preprocess(processor, frame):
        if next(preprocessed_count) == source_count:
            all_preprocessed.set()
        return preprocess(processor, frame)

    def block_and_infer(pool, frames):
        submitted_sizes.append(len(frames))
        next_source.release(1 if len(submitted_sizes) < pool.size else source_count)
        assert all_preprocessed.wait(30)
        return run_inference(pool, frames)

    patch_demo_frames(monkeypatch, generate_one_frame)
    monkeypatch.setattr(FrameProcessor, "preprocess", count_and_preprocess)
    monkeypatch.setattr(scheduler, "run_inference", block_and_infer)
    monkeypatch.setattr(scheduler, "BATCH_TIMEOUT_SECONDS", None)
    with open_batch_of_eight() as saliency, closing(saliency.stream(*["demo"] * source_count)) as results:
        source_indexes = {next(results).source for _ in range(source_count)}
        finished.set()
    assert len(source_indexes) == source_count
    assert submitted_sizes == [1, 1, 3]


def test_live_source_delivers_its_newest_frame_without_prefetching(tiny_model_path, monkeypatch):
    requests = threading.Semaphore(1)
    sent_frames = []

    def generate_on_request():
        while requests.acquire(timeout=5):
            frame = make_live_frame(make_square_frame(len(sent_frames)))
            yield frame
            sent_frames.append(frame)

    patch_demo_frames(monkeypatch, generate_on_request)
    with Saliency(tiny_model_path, "onnxruntime", threads=4) as saliency:
        results = saliency.stream("demo", frames=2)
        next(results)
        requests.release(5)
        wait_until(lambda: len(sent_frames) == 6)
        (second_result,) = results
    assert second_result.dropped == 4
    assert np.array_equal(second_result.frame, make_square_frame(5))


def test_inference_error_propagates_to_the_caller(brightness_model, monkeypatch):
    def raise_error(session, frames):
        raise BackendError("driver failure")

    monkeypatch.setattr(Session, "infer", raise_error)
    with pytest.raises(BackendError, match="driver failure"):
        list(brightness_model.stream(make_moving_square_frames()))
