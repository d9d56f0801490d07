import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from edge import Saliency
from edge.cli import main
from tests.support.images import write_labeled_dataset
from tests.support.models import corrupt_weights, make_brightness_graph, save_model

pytest.importorskip("scipy")

UNLABELED_FILE_NAME = "<b>alone.jpg"


@pytest.fixture(scope="module")
def report_directory(tiny_model_path, tmp_path_factory):
    dataset = write_labeled_dataset(tmp_path_factory.mktemp("set"), 4)
    cv2.imwrite(str(dataset / "images" / UNLABELED_FILE_NAME), np.zeros((8, 8, 3), np.uint8))
    directory = tmp_path_factory.mktemp("eval") / "out"
    argv = ["eval", dataset, "--model", tiny_model_path, "--backend", "onnxruntime", "-o", directory]
    assert main(list(map(str, argv))) == 0
    return directory


@pytest.fixture
def report(report_directory):
    return json.loads((report_directory / "accuracy.json").read_text())


@pytest.fixture
def rows(report):
    return {row["name"]: row for row in report["rows"]}


def test_accurate_model_has_high_max_f(rows):
    assert rows["onnxruntime FP32"]["max_f"] > 0.95


def test_fp16_score_matches_fp32(rows):
    assert rows["onnxruntime FP16"]["max_f"] == pytest.approx(rows["onnxruntime FP32"]["max_f"], abs=0.001)


def test_int8_row_without_ranges_has_an_error(rows):
    assert "ranges" in rows["onnxruntime INT8"]["error"]


def test_unlabeled_images_are_listed(report):
    assert report["without_mask"] == [UNLABELED_FILE_NAME]


def test_json_keys_are_those_of_format_version_2(report, rows):
    assert " ".join(report) == "format version model dataset pictures mask_encoding edges without_mask machine rows"
    assert " ".join(rows["onnxruntime FP32"]) == (
        "model name default max_f mean_f weighted_f mae s_measure curves "
        "iou parts_found parts_missed empty_pictures false_alarms worst"
    )


def test_html_escapes_file_names(report_directory):
    assert "<b>" not in (report_directory / "accuracy.html").read_text()


def test_html_embeds_every_figure(report_directory):
    assert (report_directory / "accuracy.html").read_text().count("<img") == 6  # two plots and four images


def test_default_row_is_marked(report, report_directory):
    assert [row["name"] for row in report["rows"] if row["default"]] == ["onnxruntime FP32"]
    assert "| onnxruntime FP32 (selected) |" in (report_directory / "accuracy.md").read_text()


def test_worst_images_are_those_of_the_default_row(report_directory):
    assert "lowest-scoring images: onnxruntime FP32" in (report_directory / "accuracy.md").read_text()


def test_summary_has_the_scores_of_the_default_row(rows, report_directory):
    summary = (report_directory / "accuracy.md").read_text().split("\n\n")[1]
    assert summary.startswith("With --backend onnxruntime, this machine runs tiny as onnxruntime FP32.")
    assert f"IoU of {rows['onnxruntime FP32']['iou']:.3f}" in summary
    assert "4 of 4 parts" in summary


def read_row_names():
    return [row["name"] for row in json.loads(Path("reports/accuracy.json").read_text())["rows"]]


def test_only_the_default_row_is_scored_by_default(tiny_model_path, capsys):
    write_labeled_dataset(Path("set"), 2)
    assert main(["eval", "set", "--model", str(tiny_model_path)]) == 0
    with Saliency(tiny_model_path) as saliency:
        expected_name = f"{saliency.backend.name} {saliency.precision.name}"
    assert read_row_names() == [expected_name]
    assert f"| {expected_name} (default) |" in capsys.readouterr().out


def test_rows_option_selects_row_groups(tiny_model_path):
    write_labeled_dataset(Path("set"), 2)
    assert main(["eval", "set", "--model", str(tiny_model_path), "--backend", "onnxruntime", "--rows", "pytorch"]) == 0
    assert read_row_names() == ["PyTorch FP32", "onnxruntime FP32"]


def test_model_that_cannot_be_scored_fails_the_command(tiny_model_path, capsys):
    write_labeled_dataset(Path("set"), 2)
    assert (
        main(["eval", "set", "--model", str(tiny_model_path), "--backend", "onnxruntime", "--precision", "int8"]) == 1
    )
    assert "tiny could not be scored" in capsys.readouterr().err


def test_several_models_share_one_report(tiny_model_path):
    corrupt_path = save_model(make_brightness_graph(), "other.onnx")
    corrupt_weights(corrupt_path)
    write_labeled_dataset(Path("set"), 3)
    assert (
        main(["eval", "set", "--model", str(tiny_model_path), "--model", str(corrupt_path), "--backend", "onnxruntime"])
        == 0
    )
    rows = json.loads(Path("reports/accuracy.json").read_text())["rows"]
    assert [row["model"] for row in rows] == ["tiny", "other"]
    assert rows[0]["iou"] > rows[1]["iou"]
