"""Computes a model's INT8 ranges from a source of images."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calib.calibration_set import CalibrationSet
from calib.selection import measure_int8_error, select_ranges
from calib.statistics import METHODS, ActivationCollector
from edge.compiler.fp16_analysis import find_fp32_nodes
from edge.compiler.validation import MAX_INT8_TOLERANCE, validate_difference
from edge.core.errors import InputError
from edge.core.images import resize_to_network_input
from edge.core.progress import ProgressBar
from edge.core.types import PathLike, Pixels
from edge.graph.layers import list_convolutions
from edge.graph.load import load_graph
from edge.graph.metadata import read_batch_size, read_model_spec, read_precision
from edge.graph.resize import replace_resize_with_matmul
from edge.model.files import ModelFiles
from edge.model.lookup import find_model
from edge.model.precision import Precision
from edge.model.ranges import Ranges
from edge.model.registry import DEFAULT_MODEL
from edge.model.samples import load_sample_images, load_sample_inputs
from edge.sources.registry import parse_source

log = logging.getLogger("edge.calib")

MIN_IMAGE_COUNT = 16
DEFAULT_IMAGE_COUNT = 512
MAX_IMAGE_COUNT = 8192
DEFAULT_DURATION_SECONDS = 60
INITIAL_HOLD_OUT_INTERVAL = 8
MAX_HELD_OUT_COUNT = 32


def calibrate(
    source: PathLike | int,
    model: PathLike | ModelFiles = DEFAULT_MODEL,
    max_image_count: int = DEFAULT_IMAGE_COUNT,
    duration_seconds: float = DEFAULT_DURATION_SECONDS,
    methods: Sequence[str] = METHODS,
) -> Ranges:
    """Return ranges from up to `max_image_count` images of `source`. A live source is read for `duration_seconds`."""
    parsed_source = parse_source(source)
    files = model if isinstance(model, ModelFiles) else find_model(model)
    graph = replace_resize_with_matmul(load_graph(files))
    precision = read_precision(graph)
    batch_size = read_batch_size(graph)
    if precision is not Precision.FP32 or batch_size != 1:
        raise InputError(
            f"Calibration needs an FP32 model of batch 1, but {files.graph} is {precision.name} of batch {batch_size}. "
            "Use a file exported with the default precision and batch size."
        )
    spec = read_model_spec(graph)
    layers = list_convolutions(graph)
    quantizable_layers = [layer for layer in layers if layer.is_quantizable]
    collector = ActivationCollector(graph, quantizable_layers)
    calibration_set = CalibrationSet(parsed_source, spec.input_size, max_image_count, duration_seconds)
    held_out = _collect_activations(calibration_set, collector)
    image_count = collector.image_count
    for image in load_sample_images().values():  # so that ranges from a fixed scene tolerate a scene change
        collector.add_image(resize_to_network_input(image, spec.input_size))
    if files.ranges:
        float_layers = Ranges.load(files.ranges, spec).float_layers
    else:  # a layer that exceeds the range of FP16 cannot be INT8 either
        fp32_nodes = find_fp32_nodes(graph, held_out[:MIN_IMAGE_COUNT])
        float_layers = tuple(layer.name for layer in quantizable_layers if layer.name in fp32_nodes)
    candidates = [
        Ranges(files.name, spec.weights_hash, image_count, method, collector.compute_ranges(method), float_layers)
        for method in methods
    ]
    ranges = select_ranges(graph, layers, candidates, held_out, has_preset_float_layers=bool(files.ranges))
    sample_difference = measure_int8_error(graph, layers, ranges, load_sample_inputs(spec.input_size))
    validate_difference(sample_difference, MAX_INT8_TOLERANCE, Precision.INT8, f"On the sample images, {files.name}")
    return replace(ranges, sample_difference=sample_difference)


def _collect_activations(calibration_set: CalibrationSet, collector: ActivationCollector) -> Pixels:
    """Return a held-out batch that is spread evenly over the source, and add all other images to `collector`."""
    held_out = []
    interval = INITIAL_HOLD_OUT_INTERVAL
    total_count = 0
    progress = ProgressBar(calibration_set, "Calibrating", unit=" images")
    for total_count, image in enumerate(progress, 1):
        if total_count % interval:
            collector.add_image(image)
            continue
        held_out.append(image)
        if len(held_out) > MAX_HELD_OUT_COUNT:
            for released_image in held_out[::2]:
                collector.add_image(released_image)
            held_out = held_out[1::2]
            interval *= 2
    dropped = ", ".join(f"{count} {reason}" for reason, count in calibration_set.dropped_counts.items()) or "none"
    if total_count < MIN_IMAGE_COUNT:
        raise InputError(
            f"{calibration_set.source.name} has too few usable images: {total_count}, and calibration needs "
            f"{MIN_IMAGE_COUNT} (dropped: {dropped}). Use a few hundred varied images of real scenes."
        )
    log.info("Calibrated on %d images and held out %d (dropped: %s).", collector.image_count, len(held_out), dropped)
    return np.stack(held_out)
