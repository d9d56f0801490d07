import importlib.util
from pathlib import Path

import numpy as np
import pytest

from edge.backends.onnxruntime import compute_masks
from edge.core.types import Size
from edge.graph.layers import count_layer_precisions, infer_tensor_types
from edge.graph.load import load_graph
from edge.model.lookup import find_model
from edge.model.registry import BUNDLED_MODELS
from edge.model.samples import load_sample_inputs

torch = pytest.importorskip("torch")

from convert.checkpoints import create_untrained_network, load_network
from convert.networks import predict_masks, preprocess_frames

# The logits of the reference implementation with each bundled model's weights, for the first sample image.
# The array for a model holds a 10x10 subsample of each side output.
REFERENCE_LOGITS_PATH = Path(__file__).with_name("reference-logits.npz")


def load_first_sample(network):
    return preprocess_frames(torch.from_numpy(load_sample_inputs(network.spec.input_size)[:1]))


@pytest.fixture(scope="module")
def reference_networks(shared_directory):
    spec = importlib.util.spec_from_file_location("reference_networks", shared_directory / "reference/networks.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.NETWORKS


@pytest.mark.parametrize("name", ["ras-fast", "ras-mobilenetv4", "picanet-mobilenetv4", "ras-vgg16", "picanet-vgg16"])
@torch.no_grad()
def test_logits_match_reference_implementation(name, reference_networks, shared_directory):
    weights_path = shared_directory / f"weights/{name}.safetensors"
    network = create_untrained_network(name) if "vgg" in name else load_network(None, weights_path)
    reference = reference_networks[name]().eval()
    reference.load_state_dict(network.state_dict())
    image = load_first_sample(network)
    for actual, expected in zip(network(image), reference(image), strict=True):
        assert (actual - expected).abs().max() < 1e-4


@pytest.fixture(scope="module", params=BUNDLED_MODELS)
def bundled_name(request):
    return request.param


@pytest.fixture(scope="module")
def bundled_network(bundled_name):
    return load_network(bundled_name)


@pytest.fixture(scope="module")
def bundled_graph(bundled_name):
    return load_graph(find_model(bundled_name), batch_size=2)


@torch.no_grad()
def test_side_outputs_match_stored_reference_logits(bundled_name, bundled_network):
    side_outputs = [logits[0, 0].numpy() for logits in bundled_network(load_first_sample(bundled_network))]
    actual = [logits[:: len(logits) // 10, :: len(logits) // 10] for logits in side_outputs]
    with np.load(REFERENCE_LOGITS_PATH) as stored:
        np.testing.assert_allclose(actual, stored[bundled_name], rtol=0, atol=1e-3)


def test_bundled_graph_matches_its_network(bundled_graph, bundled_network):
    inputs = load_sample_inputs(Size(320, 320))[:3]
    masks = compute_masks(bundled_graph.SerializeToString(), inputs)
    assert np.abs(masks - predict_masks(bundled_network, inputs)).max() < 1e-3


def test_bundled_graph_is_within_two_gigamacs(bundled_graph):
    # The count excludes the LSTMs and matrix products, which add less than 0.1e9.
    assert count_layer_precisions(bundled_graph).multiply_adds < 1.9e9


def test_bundled_graph_does_not_materialize_attention_windows(bundled_graph):
    window_element_count = 2 * 32 * 49 * 80 * 80
    max_element_count = max(np.prod(tensor.shape) for tensor in infer_tensor_types(bundled_graph).values())
    assert max_element_count < window_element_count / 2
