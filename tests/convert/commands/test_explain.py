import cv2
import numpy as np
import pytest

import edge.cli
from edge import read_picture
from edge.model.registry import BUNDLED_MODELS
from edge.model.samples import SAMPLE_DIRECTORY

pytest.importorskip("torch")

from convert.visualization import introspection

IMAGE_PATH = SAMPLE_DIRECTORY / "coffee.jpg"
PANEL_WIDTH = 232  # pixels


def compute_best_correlation(figure, panel):
    """Return the normalized correlation of `panel`, at its size in a figure, with the best match in `figure`."""
    height, width = read_picture(IMAGE_PATH).shape[:2]
    template = cv2.resize(panel, (PANEL_WIDTH, PANEL_WIDTH * height // width), interpolation=cv2.INTER_NEAREST)
    return cv2.matchTemplate(figure, template, cv2.TM_CCOEFF_NORMED).max()


def to_uint8(values):
    return np.rint(values * 255).astype(np.uint8)


@pytest.fixture(scope="module", params=BUNDLED_MODELS)
def explanation(request, tmp_path_factory):
    """The figure that the command writes, and the activations that it captured."""
    captured = []
    capture_activations = introspection.capture_activations

    def record_activations(*arguments):
        captured.append(capture_activations(*arguments))
        return captured[-1]

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(tmp_path_factory.mktemp("explain"))
        monkeypatch.setattr(introspection, "capture_activations", record_activations)
        assert edge.cli.main(["explain", str(IMAGE_PATH), "--model", request.param]) == 0
        return read_picture(f"coffee-{request.param}.png"), captured[0]


def test_top_row_shows_each_side_output(explanation):
    figure, activations = explanation
    assert figure.std() > 30
    top_row = cv2.cvtColor(figure[: len(figure) // 2], cv2.COLOR_BGR2GRAY)
    columns = np.array_split(top_row, len(activations.side_outputs) + 1, axis=1)
    for column, mask in zip(columns[1:], activations.side_outputs, strict=True):
        assert compute_best_correlation(column, to_uint8(mask)) > 0.9


def test_bottom_row_shows_each_attention_map(explanation):
    figure, activations = explanation
    columns = np.array_split(figure[len(figure) // 2 :], len(activations.side_outputs) + 1, axis=1)
    if activations.attention_maps[0].type is introspection.AttentionType.REVERSE:
        for column, attention in zip(columns[2:], activations.attention_maps, strict=True):
            heatmap = cv2.applyColorMap(to_uint8(attention.weights), cv2.COLORMAP_INFERNO)
            assert compute_best_correlation(column, heatmap) > 0.9
    else:
        peak_color = cv2.applyColorMap(np.uint8([[255]]), cv2.COLORMAP_INFERNO)
        for column in columns[1:-1]:
            assert (column == (255, 255, 0)).all(axis=2).any(), "the cyan marker of the query pixel is missing"
            # A heatmap's maximum is drawn at 70% opacity over the image.
            is_peak = ((column >= 0.7 * peak_color - 2) & (column <= 0.7 * peak_color + 0.3 * 255 + 2)).all(axis=2)
            assert is_peak.any()


def test_pixel_outside_image_is_rejected(capsys):
    assert edge.cli.main(["explain", str(IMAGE_PATH), "--pixel", "5000", "0"]) == 1
    assert "--pixel 5000 0 is outside" in capsys.readouterr().err
