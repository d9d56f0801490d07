"""Runs each page of the manual from top to bottom, and checks its outputs."""

import functools
import json
import re
import shlex
import sys
from pathlib import Path
from unittest.mock import MagicMock

import cv2
import numpy as np
import onnx
import pytest

from edge import Saliency, read_picture, write_picture
from edge.sources import gstreamer
from edge.sources.network import NetworkSource
from tests.support.external_models import make_shape_arithmetic_model
from tests.support.images import (
    compute_mean_abs_error,
    load_photo,
    read_mask,
    write_labeled_dataset,
    write_varied_images,
)
from tests.support.manual import PAGES, read_code_blocks, run_command, run_page
from tests.support.media import FakeVideoCapture, measure_audio_duration, read_all_frames, write_video
from tests.support.system import REPOSITORY_ROOT, run_python

pytestmark = pytest.mark.slow
ENTRY_SCRIPTS = re.findall(
    r"^\| `(\w+)` .* `(python .*)` \|$", (REPOSITORY_ROOT / "docs/commands.md").read_text(), re.M
)


@pytest.fixture(autouse=True)
def example_environment(monkeypatch):
    """The files that the pages assume. Every camera and stream is a mock that shows the astronaut sample image."""
    write_picture("photo.jpg", load_photo(size=(400, 400)))
    write_picture("office.jpg", np.full((90, 160, 3), (200, 80, 0), np.uint8))
    write_varied_images(Path("photos"), 24)
    write_labeled_dataset(Path("ECSSD"), 3)
    monkeypatch.setattr(cv2, "VideoCapture", FakeVideoCapture)
    monkeypatch.setattr(gstreamer, "has_gstreamer", lambda: True)
    monkeypatch.setattr(NetworkSource, "read_frames", gstreamer.GStreamerSource.read_frames)
    monkeypatch.setattr(Saliency, "stream", functools.partialmethod(Saliency.stream, frames=12))


@pytest.fixture
def tensorrt_rtx():
    pytest.importorskip("tensorrt_rtx")


def read_json(name):
    return json.loads(Path(name).read_text())


def test_every_page_with_code_has_a_test():
    tested_pages = set(re.findall(r'run_page\("(.*?)"', Path(__file__).read_text()))
    pages_with_code = [
        page for page in PAGES if {"sh", "python"} & {block.language for block in read_code_blocks(page)}
    ]
    assert tested_pages | {"docs/development.md"} == {
        str(page.relative_to(REPOSITORY_ROOT)) for page in pages_with_code
    }


def test_readme_commands_run(tensorrt_rtx, capfd):
    write_video("talk.mp4", [load_photo(size=(320, 180))] * 12)
    run_page("README.md")
    output = capfd.readouterr()
    assert read_all_frames("demo.mp4")[-1].image.shape == (480, 640, 3)
    assert read_json("ras-fast-fp16.json")["precision"] == "fp16"
    assert read_all_frames("vertical.mp4")[-1].image.shape == (180, 102, 3)
    for name in ("cutout.png", "cutouts/0000.png"):
        assert cv2.imread(name, cv2.IMREAD_UNCHANGED).shape[2] == 4
    assert "camera 0: 12 frames" in output.err
    assert "(480, 640) Region(" in output.out


@pytest.mark.parametrize(("command", "script_command"), ENTRY_SCRIPTS)
def test_entry_script_runs_its_command(command, script_command):
    _, *argv = shlex.split(script_command)
    assert f"usage: edge-saliency {command} " in run_python(*argv, "--help", cwd=REPOSITORY_ROOT).stdout


def test_targets_page_tracks_the_subject(monkeypatch, capfd):
    def read_empty_scene_until_it_is_saved(camera):
        if not Path("empty.png").exists():
            camera.image = np.full_like(camera.image, 90)
        return read(camera)

    read = FakeVideoCapture.read
    monkeypatch.setattr(FakeVideoCapture, "read", read_empty_scene_until_it_is_saved)
    ros = install_ros_mocks(monkeypatch)
    run_page("docs/targets.md")
    output = capfd.readouterr().out.splitlines()
    assert (read_picture("empty.png") == 90).all()
    assert [json.loads(line)["target"] for line in output if line.startswith("{")] == [None] * 2 + [1] * 10
    assert -0.4 < float(output[-1].removeprefix("turn ")) < 0
    (point,) = ros.published.publish.call_args.args
    assert (point.point.x, point.point.y) == pytest.approx((260, 290), abs=40)


def install_ros_mocks(monkeypatch):
    """`spin` delivers three images to the node."""
    ros = MagicMock()

    class Node:
        def __init__(self, name):
            self.create_publisher = lambda *_: ros.published
            self.create_subscription = lambda message_type, topic, callback, depth: setattr(self, "callback", callback)

    ros.Node = Node
    ros.spin = lambda node: [node.callback(MagicMock()) for _ in range(3)]
    ros.Time.from_msg.side_effect = [MagicMock(nanoseconds=index * 10**8) for index in range(3)]
    ros.CvBridge().imgmsg_to_cv2.return_value = load_photo(size=(640, 480))
    for name in ("rclpy", "rclpy.node", "rclpy.time", "cv_bridge", "geometry_msgs.msg", "sensor_msgs.msg"):
        monkeypatch.setitem(sys.modules, name, ros)
    return ros


def test_backgrounds_page_replaces_the_background():
    write_video("talk.mp4", [load_photo(size=(320, 240))] * 12, audio_codec="aac")
    run_page("docs/backgrounds.md")
    for name in ("talk-office.mp4", "talk-python.mp4"):
        image = read_all_frames(name)[-1].image
        assert image[20, 300].tolist() == pytest.approx([200, 80, 0], abs=8)
        assert compute_mean_abs_error(image[150:200, 80:160], load_photo(size=(320, 240))[150:200, 80:160]) < 8
        assert measure_audio_duration(name) > 0.4
    assert read_all_frames("recording.mp4")[-1].image[:, 560:].std() < load_photo(size=(640, 480))[:, 560:].std()
    assert np.ptp(cv2.imread("cutouts/0000.png", cv2.IMREAD_UNCHANGED)[..., 3]) == 255


def test_reframing_page_crops_video_and_images():
    write_video("talk.mp4", [load_photo(size=(320, 180))] * 12, audio_codec="aac")
    run_page("docs/reframing.md")
    assert read_all_frames("vertical.mp4")[-1].image.shape == (1920, 1080, 3)
    assert measure_audio_duration("vertical.mp4") > 0.4
    assert json.loads(Path("crops.jsonl").read_text().splitlines()[0])["crop"][2:] == [102, 180]
    assert read_picture("thumbnails/0000.png").shape == (256, 256, 3)
    assert read_picture("products/0000.png").shape == (1000, 1000, 3)
    assert read_picture("banner.jpg").shape == (360, 640, 3)


@pytest.mark.torch
def test_own_network_page_imports_a_model(tensorrt_rtx):
    onnx.save(make_shape_arithmetic_model(), "u2netp.onnx")
    run_page("docs/own-network.md")
    assert compute_mean_abs_error(read_all_frames("mine-int8.mp4")[-1].image, read_all_frames("mine.mp4")[-1].image) < 3
    assert read_json("mine-int8.json")["convolutions"]["int8"] > 0
    with Saliency("from-torch.onnx", "cpu") as saliency:
        assert saliency.spec.input_size == (256, 256)


def make_belt_image(random, part_count):
    """The parts are light discs. The red disc is a distractor."""
    gray = cv2.resize(random.integers(50, 110, (6, 8), np.uint8), (256, 192))
    belt = cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR)
    mask = np.zeros_like(gray)
    cv2.circle(belt, random.integers(30, 160, 2).tolist(), 30, (20, 20, 220), -1)
    for center in random.integers(30, 160, (part_count, 2)).tolist():
        cv2.circle(belt, center, 20, (200, 200, 190), -1)
        cv2.circle(mask, center, 20, 255, -1)
    return belt, mask


@pytest.mark.torch
def test_own_data_page_improves_the_model(tensorrt_rtx, isolated_training_state):
    random = np.random.default_rng(0)
    for directory, count in (("parts/train", 20), ("parts/test", 4)):
        for index in range(count):
            belt, mask = make_belt_image(random, part_count=index % 4)
            write_picture(f"{directory}/images/{index}.png", belt)
            write_picture(f"{directory}/masks/{index}.png", mask)
    write_picture("empty-belt/0.png", make_belt_image(random, part_count=0)[0])
    run_page("docs/own-data.md", {"train": "--input-size 128x96 --epochs 50"})
    before, after = read_json("reports/accuracy.json")["rows"]
    assert after["iou"] > max(0.75, before["iou"])
    assert (after["model"], after["false_alarms"]) == ("parts", 0)
    assert read_json("parts-int8.json")["precision"] == "int8"
    assert len(Path("regions.jsonl").read_text().splitlines()) == len(list(Path("found").iterdir())) == 4


def test_jetson_page_streams_the_camera(capfd):
    run_page("docs/jetson.md")
    assert "csi://0: 12 frames" in capfd.readouterr().err


def test_monitoring_page_writes_json_beside_its_status_port(capfd):
    run_page("docs/monitoring.md", {"run": "--frames 12 --status-port 0"})
    assert "/metrics" in capfd.readouterr().err
    assert len(Path("targets.jsonl").read_text().splitlines()) >= 12


def test_preview_page_prints_a_url_with_a_token(capfd):
    run_page("docs/preview.md")
    assert re.search(r"Preview at http://127.0.0.1:\d+/\?token=\w{32}", capfd.readouterr().err)


def test_sources_page_records_each_source():
    run_page("docs/sources.md")
    assert {path.name for path in Path("recordings").iterdir()} == {"0-stream.mp4", "1-stream.mp4", "2-camera.mp4"}


def test_regions_page_shows_an_actual_json_line(capfd):
    (expected,) = [json.loads(block.text) for block in read_code_blocks("docs/regions.md")]
    assert run_command(shlex.split("edge-saliency run demo --json -")) == 0
    actual = json.loads(capfd.readouterr().out.splitlines()[expected["frame"]])
    assert (actual.keys(), actual["regions"][0].keys()) == (expected.keys(), expected["regions"][0].keys())
    assert actual["regions"][0]["centroid"] == pytest.approx(expected["regions"][0]["centroid"], abs=15)


def test_directories_page_gives_the_same_masks_on_ray(http_mock):
    pytest.importorskip("ray")
    run_page("docs/directories.md")
    cutout = cv2.imread("cutouts/0001.png", cv2.IMREAD_UNCHANGED)
    assert compute_mean_abs_error(cutout[..., 3], read_mask("masks/0001.png")) < 5 < cutout[..., 3].std()


def test_api_page_example_runs():
    namespace = run_page("docs/api.md")
    assert [mask.shape for mask in namespace["masks"]] == [(400, 400), (200, 400)]
    assert len(read_all_frames("blurred.mp4")) == 10
    assert read_picture("white.png")[5, 395].min() == 255


def test_engines_page_builds_in_fp16(tensorrt_rtx):
    run_page("docs/engines.md")
    assert read_json("ras-fast-fp16.json")["precision"] == "fp16"


def test_runtimes_page_example_matches_the_package(tensorrt_rtx):
    run_page("docs/runtimes.md")
    for name in ("planar-fp16.engine", "models/ras-fast/config.pbtxt", "deepstream/config_infer_ras-fast.txt"):
        assert Path(name).stat().st_size
    with Saliency(backend="cpu", precision="fp32") as saliency:
        assert compute_mean_abs_error(read_mask("mask.png"), saliency(cv2.imread("photo.jpg"))) < 0.1


def test_int8_page_runs_in_int8(tensorrt_rtx, capfd):
    run_page("docs/int8.md")
    assert read_json("ras-fast-int8.json")["convolutions"]["int8_share"] > 0.8
    assert read_json("ranges.json")["model"] == "ras-fast"
    assert capfd.readouterr().err.count("edge-saliency: ras-fast in INT8") == 2


def find_best_correlation(figure_path, mask):
    """Search the figure for a panel that shows `mask`, at each plausible panel size."""
    figure = cv2.imread(figure_path, cv2.IMREAD_REDUCED_GRAYSCALE_4)
    templates = [cv2.resize(mask, (side, side)) for side in range(50, 62)]
    return max(cv2.matchTemplate(figure, template, cv2.TM_CCOEFF_NORMED).max() for template in templates)


@pytest.mark.torch
def test_training_page_writes_its_files(isolated_training_state, monkeypatch):
    import timm

    create_model = timm.create_model
    monkeypatch.setattr(
        timm, "create_model", lambda name, **options: create_model(name, **options | {"pretrained": False})
    )
    write_labeled_dataset(Path("DATASET"), 4)
    run_page("docs/training.md")
    assert {path.stem for path in Path().glob("*.safetensors")} == {"mine", "more", "ras-trained"}
    for model_name in ("ras", "picanet"):
        expected_mask = read_mask(REPOSITORY_ROOT / f"tests/edge/inference/golden-{model_name}.png")
        assert find_best_correlation(f"photo-{model_name}.png", expected_mask) > 0.95


@pytest.mark.torch
def test_accuracy_page_scores_int8_like_pytorch():
    pytest.importorskip("scipy")
    run_page("docs/accuracy.md")
    pytorch, int8 = read_json("reports/accuracy.json")["rows"]
    assert int8["max_f"] == pytest.approx(pytorch["max_f"], abs=0.02)


@pytest.mark.torch
def test_speed_page_times_every_baseline(monkeypatch):
    pytest.importorskip("scipy")
    monkeypatch.setattr("benchmarks.speed.measure.ROUND_COUNT", 1)
    monkeypatch.setattr("benchmarks.speed.end_to_end.RUN_COUNT", 1)
    run_page("docs/speed.md")
    (model,) = read_json("reports/speed.json")["models"]
    timed_rows = {row["name"] for row in model["rows"] if "error" not in row}
    assert timed_rows >= {"PyTorch eager", "PyTorch at its best", "stock recipe"}
