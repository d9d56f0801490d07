import numpy as np

from edge.postprocess.resampling import Edges, upsample_probabilities
from tests.support.images import compute_mean_abs_error


def test_guided_filter_moves_mask_edge_toward_image_edge():
    frame = np.zeros((640, 640, 3), np.uint8)
    frame[:, 324:] = 200
    probabilities = np.tile(1 / (1 + np.exp(-(np.arange(80, dtype=np.float32) - 39.5))), (80, 1))
    ground_truth = (frame[..., 0] > 0) * 255
    guided_error = compute_mean_abs_error(upsample_probabilities(probabilities, frame, Edges.GUIDED), ground_truth)
    bilinear_error = compute_mean_abs_error(upsample_probabilities(probabilities, frame), ground_truth)
    assert guided_error < 0.7 * bilinear_error
