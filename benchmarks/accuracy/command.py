"""Score models on images with ground-truth masks, as this machine runs them, or on PyTorch and every backend."""

import argparse
import contextlib
import heapq
import logging
import math
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from benchmarks.accuracy.report import write_report
from benchmarks.accuracy.results import AccuracyResults, ImageResult, VariantResult
from benchmarks.accuracy.scope import RowGroup, add_scope_arguments, read_row_groups
from benchmarks.accuracy.scoring import Scorer
from benchmarks.accuracy.variants import PYTORCH_VARIANT, ModelVariants, Predictor, PredictorOpener, format_row_name
from benchmarks.hardware import describe_machine
from benchmarks.options import add_report_arguments
from convert.exporting.model_selection import ModelSelection
from convert.training.datasets import Sample, open_dataset
from edge.core.errors import BackendError, InputError, SaliencyError
from edge.core.progress import ProgressBar
from edge.core.types import Pixels, Size
from edge.postprocess.resampling import EDGES_CHOICES

log = logging.getLogger("edge.eval")

WORST_IMAGE_COUNT = 6
THUMBNAIL_SIDE = 240
THUMBNAIL_GAP = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("dataset", type=Path, help="a directory that contains images/ and masks/, or DUTS or ECSSD as published")
    add_report_arguments(parser, model_help="a name, checkpoint, ONNX file or engine")
    add_scope_arguments(parser)
    add("--edges", choices=EDGES_CHOICES, default="bilinear", help="the mask upsampling method; default: %(default)s")


def run_command(arguments: argparse.Namespace) -> None:
    models = arguments.model or [None]
    if len(models) > 1 and (arguments.weights or arguments.ranges):
        raise InputError(
            f"--weights and --ranges are for one model, but --model was given {len(models)} times. "
            "Pass each checkpoint or INT8 file as a --model."
        )
    dataset = open_dataset(arguments.dataset)
    Scorer()  # fails early if the eval extra is not installed
    row_groups = read_row_groups(arguments, len(models))
    rows: list[VariantResult] = []
    for model in models:
        selection = ModelSelection(model, arguments.weights, input_size=arguments.input_size)
        with selection.open_files(arguments.ranges) as files, tempfile.TemporaryDirectory() as directory:
            variants = ModelVariants(arguments, selection, files, Path(directory))
            label = model if any(row.model == files.name for row in rows) else files.name
            rows += _score_model(label, variants, row_groups, dataset.samples)
    results = AccuracyResults(
        dataset_name=arguments.dataset.resolve().name,
        image_count=len(dataset.samples),
        mask_encoding=dataset.mask_encoding,
        edges=arguments.edges,
        requested_backend=arguments.backend,
        requested_precision=arguments.precision,
        unlabeled_file_names=[path.name for path in dataset.unlabeled_paths],
        machine=describe_machine(),
        rows=rows,
    )
    write_report(results, arguments.output)
    for row in results.default_rows:
        if row.error:
            raise BackendError(f"{row.model} could not be scored. {row.error}")


def _score_model(
    model: str, variants: ModelVariants, row_groups: frozenset[RowGroup], samples: Sequence[Sample]
) -> list[VariantResult]:
    """Return PyTorch's row, then the default row, then the others."""
    try:
        saliency = variants.open_default()
    except SaliencyError as error:
        backend = variants.select_backend()
        default_row = VariantResult(model, format_row_name(backend, variants.arguments.precision), error=str(error))
    else:
        with saliency:
            backend = saliency.backend
            default_row = _score_predictor(model, format_row_name(backend, saliency.precision), saliency, samples)
    rows = [replace(default_row, is_default=True)]
    for name, open_predictor in variants.list_variants(row_groups, backend).items():
        if name != default_row.name:
            rows.append(_score_variant(model, name, open_predictor, samples))
    return sorted(rows, key=lambda row: row.name != PYTORCH_VARIANT)


def _score_variant(model: str, name: str, open_predictor: PredictorOpener, samples: Sequence[Sample]) -> VariantResult:
    with contextlib.ExitStack() as exit_stack:
        try:
            predict_mask = exit_stack.enter_context(open_predictor())
        except SaliencyError as error:
            return VariantResult(model, name, error=str(error))
        return _score_predictor(model, name, predict_mask, samples)


def _score_predictor(model: str, name: str, predict_mask: Predictor, samples: Sequence[Sample]) -> VariantResult:
    log.info("Scoring %s as %s on %d images.", model, name, len(samples))
    scorer = Scorer()
    worst_images: list[ImageResult] = []
    for sample in ProgressBar(samples, name):
        image, ground_truth = sample.load()
        mask = predict_mask(image)
        mae = scorer.add_mask(mask, ground_truth)
        if len(worst_images) < WORST_IMAGE_COUNT or mae >= worst_images[-1].mae:
            result = ImageResult(mae, sample.image_path.name, _make_thumbnails(image, ground_truth, mask))
            worst_images = heapq.nlargest(WORST_IMAGE_COUNT, [*worst_images, result])
    return VariantResult(model, name, scorer.compute_scores(), worst_images)


def _make_thumbnails(image: Pixels, ground_truth: Pixels, mask: Pixels) -> Pixels:
    """Return the three side by side, with the image's aspect ratio."""
    image_size = Size.from_shape(image.shape)
    size = Size(*(math.ceil(side * THUMBNAIL_SIDE / max(image_size)) for side in image_size))
    thumbnail, *planes = (
        cv2.resize(panel, size, interpolation=cv2.INTER_AREA) for panel in (image, ground_truth, mask)
    )
    gap = np.full((size.height, THUMBNAIL_GAP, 3), 255, np.uint8)
    truth_thumbnail, mask_thumbnail = (cv2.cvtColor(plane, cv2.COLOR_GRAY2BGR) for plane in planes)
    return np.hstack([thumbnail, gap, truth_thumbnail, gap, mask_thumbnail])
