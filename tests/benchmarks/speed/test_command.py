"""One run of the bench command, on an ONNX model that has neither PyTorch weights nor INT8 ranges."""

import json
from pathlib import Path

import pytest

from edge.cli import main
from edge.views import VIEWS
from tests.support.images import write_labeled_dataset
from tests.support.models import make_channel_mean_graph, save_model

pytestmark = pytest.mark.slow

REMBG_STUB = """
import types, onnxruntime
def new_session(name):
    network = onnxruntime.InferenceSession({model_path!r})
    network.run = lambda *_: None
    return types.SimpleNamespace(inner_session=network)
def remove(image, session, only_mask=False):
    return image[..., 0].copy() if only_mask else image
"""


@pytest.fixture(scope="module")
def report_directory(tiny_model_path, tmp_path_factory):
    pytest.importorskip("scipy")
    directory = tmp_path_factory.mktemp("bench")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        other_path = save_model(make_channel_mean_graph(), "other.onnx")
        Path("rembg.py").write_text(REMBG_STUB.format(model_path=str(other_path)))
        patch.syspath_prepend(directory)
        patch.setenv("PYTHONPATH", str(directory), prepend=":")
        write_labeled_dataset(Path("set"), 3)
        options = f"--model {tiny_model_path} --backend cpu --other {other_path} --data set --seconds 0.01 -o out"
        assert main(["bench", "--all", *options.split()]) == 0
    return directory / "out"


@pytest.fixture
def model_report(report_directory):
    (model_report,) = json.loads((report_directory / "speed.json").read_text())["models"]
    return model_report


@pytest.fixture
def rows(model_report):
    return {row["name"]: row for row in model_report["rows"]}


@pytest.fixture
def default_name(rows):
    (name,) = [name for name, row in rows.items() if row.get("default")]
    return name


@pytest.fixture
def markdown(report_directory):
    return (report_directory / "speed.md").read_text()


@pytest.fixture
def headline(markdown):
    return markdown.split("\n\n")[1]


@pytest.fixture
def html(report_directory):
    return (report_directory / "speed.html").read_text()


def test_row_that_cannot_run_has_an_error(rows):
    failed_names = {name for name, row in rows.items() if "error" in row}
    assert {"PyTorch eager", "PyTorch at its best", "stock recipe", "ours, INT8"} <= failed_names


def test_default_precision_has_one_row(rows, default_name):
    assert default_name.removesuffix(" (default)") not in rows


def test_rows_are_timed_at_every_frame_size(rows, default_name):
    for name in (default_name, "other.onnx", "rembg"):
        assert set(rows[name]["composite_ms"]) == {"480p", "1080p", "4K"}


def test_rows_have_the_minimum_call_count(rows, default_name):
    for name in (default_name, "other.onnx", "rembg"):
        assert rows[name]["network_ms"]["runs"] >= 20


def test_speedup_is_the_ratio_of_the_reported_medians(model_report, rows, default_name):
    default_ms, rembg_ms = (rows[name]["mask_ms"]["1080p"]["p50"] for name in (default_name, "rembg"))
    speedup = model_report["ratios"][f"{default_name} against rembg"]["1080p to mask"]["value"]
    assert speedup == pytest.approx(rembg_ms / default_ms)


def test_fps_is_the_mask_rate_that_the_plot_shows(rows, default_name):
    row = rows[default_name]
    assert row["fps"] == pytest.approx(1000 / row["mask_ms"]["1080p"]["p50"])
    assert row["overlay_fps"] == pytest.approx(1000 / row["composite_ms"]["1080p"]["p50"])


def test_rows_are_scored_on_the_dataset(rows, default_name):
    assert rows[default_name]["scores"]["max_f"] > 0.95


def test_video_is_timed_once_per_round(rows, default_name):
    assert rows["rembg"]["video_ms"]["runs"] == rows[default_name]["video_cpu_ms"]["runs"] == 5


def test_every_view_is_timed(model_report):
    assert list(model_report["views_ms"]) == [*VIEWS, "mask, with guided edges"]


def test_every_stage_is_timed(model_report):
    assert list(model_report["stages"]) == ["decode", "resize", "network", "postprocess", "draw", "encode"]


def test_every_batch_size_is_timed(model_report):
    assert [batch["batch_size"] for batch in model_report["batches"]] == [1, 2, 4, 8]


def test_every_source_count_is_timed(model_report):
    assert [point["streams"] for point in model_report["streams"]["curve"]] == [1, 2, 4, 8]


def test_every_command_is_timed_three_times(model_report):
    assert [len(job["seconds"]) for job in model_report["commands"]] == [3] * 5


def test_cutout_command_is_compared_with_rembg(model_report):
    assert model_report["commands"][0]["alternative"]["name"] == "rembg"


@pytest.mark.parametrize("phrase", ["x as fast as rembg", "max F on set"])
def test_headline_summarizes_the_results(headline, phrase):
    assert phrase in headline


def test_headline_names_the_failed_baselines(headline):
    assert "did not run, and may be faster: PyTorch eager, PyTorch at its best, stock recipe." in headline


def test_markdown_lists_failed_rows(markdown):
    assert "Not measured: PyTorch eager" in markdown


def test_html_has_one_table_per_subheading(html):
    assert html.count("<table>") == html.count("<h3>")


def test_html_embeds_its_plot(html):
    assert html.count("<img") == 1
    assert 'src="http' not in html


def test_default_run_times_one_row_at_1080p(tiny_model_path):
    assert main(["bench", "--model", str(tiny_model_path), "--backend", "onnxruntime", "--seconds", "0.01"]) == 0
    (model_report,) = json.loads(Path("reports/speed.json").read_text())["models"]
    (row,) = model_report["rows"]
    assert (row["default"], list(row["mask_ms"]), model_report["commands"]) == (True, ["1080p"], [])
    assert "--rows eager,optimized,export" in Path("reports/speed.md").read_text()
