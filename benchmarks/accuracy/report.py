"""Formats the accuracy report."""

from pathlib import Path

from benchmarks.accuracy.results import FORMAT_VERSION, AccuracyResults, ImageResult, VariantResult
from benchmarks.accuracy.scoring import PaperScores, Scores
from benchmarks.page import Page, widen_score_axis

_PAPER_METRIC_HEADERS = {
    "max_f": "Max F (higher)",
    "mean_f": "Mean F (higher)",
    "weighted_f": "Weighted F (higher)",
    "mae": "MAE (lower)",
    "s_measure": "S-measure (higher)",
}


def write_report(results: AccuracyResults, output_directory: Path) -> None:
    page = Page(f"edge-saliency: {', '.join(results.models)} on {results.dataset_name}")
    for row in results.default_rows:
        if row.scores:
            page.add_text(_format_summary(results, row, row.scores))
    page.add_text(
        f"{results.image_count} images, scored at the ground truth's size with {results.edges} edges. "
        f"The ground truth was read as {results.mask_encoding}."
    )
    rows = {_format_row_label(results, row): row for row in results.rows}
    row_scores = {label: row.scores for label, row in rows.items() if row.scores}
    _add_thresholded_scores(page, row_scores)
    if paper_scores := {label: scores.paper_scores for label, scores in row_scores.items() if scores.paper_scores}:
        _add_paper_scores(page, paper_scores)
        _add_curves(page, paper_scores, [label for label, row in rows.items() if row.is_default])
    for label, row in rows.items():
        if row.error:
            page.add_text(f"Not measured: {label}. {row.error}")
    if results.unlabeled_file_names:
        page.add_text(f"Skipped, with no ground truth: {', '.join(results.unlabeled_file_names)}")
    for label, row in rows.items():
        if row.is_default and row.scores:
            _add_worst_images(page, label, row.worst_images)
    page.add_machine_table(results.machine)
    page.save(output_directory, "accuracy", FORMAT_VERSION, results.to_json())


def _format_row_label(results: AccuracyResults, row: VariantResult) -> str:
    label = f"{row.model}: {row.name}" if len(results.models) > 1 else row.name
    marker = "selected" if results.requested_backend or results.requested_precision else "default"
    return f"{label} ({marker})" if row.is_default else label


def _format_summary(results: AccuracyResults, row: VariantResult, scores: Scores) -> str:
    options = {"--backend": results.requested_backend, "--precision": results.requested_precision}
    requested_options = " ".join(f"{flag} {value}" for flag, value in options.items() if value)
    condition = f"With {requested_options}" if requested_options else "By default"
    sentences = [f"{condition}, this machine runs {row.model} as {row.name}."]
    if paper_scores := scores.paper_scores:
        part_count = scores.detected_part_count + scores.missed_part_count
        sentences.append(
            f"It has an IoU of {scores.iou:.3f} and a max F of {paper_scores.max_f:.3f} (1 is perfect), and finds "
            f"{scores.detected_part_count} of {part_count} parts."
        )
    if scores.empty_image_count:
        sentences.append(
            f"It reports a subject in {scores.false_alarm_count} of {scores.empty_image_count} empty images."
        )
    other_scores = [other.scores for other in results.rows if other.model == row.model and other is not row]
    other_ious = [other.iou for other in other_scores if other and other.iou is not None]
    if other_ious and scores.iou is not None:
        max_difference = max(abs(iou - scores.iou) for iou in other_ious)
        sentences.append(f"The IoU of its other rows differs by at most {max_difference:.4f}.")
    return " ".join(sentences)


def _add_worst_images(page: Page, label: str, images: list[ImageResult]) -> None:
    page.add_heading(f"The lowest-scoring images: {label}")
    page.add_text(", ".join(image.file_name for image in images))
    for image in images:
        page.add_image(image.thumbnails, f"{image.file_name}, ground truth and prediction: MAE {image.mae:.3f}")


def _add_thresholded_scores(page: Page, row_scores: dict[str, Scores]) -> None:
    note = (
        "The mask thresholded at 0.5, as for regions. IoU is its intersection over union with the ground truth. A part "
        "(a connected component of the ground truth) is found if half of it is covered. A false alarm is a region in "
        "an image with no subject; such images count in no other metric. Each header says which direction is better."
    )
    header = ["", "IoU (higher)", "Parts found (higher)", "Parts missed (lower)", "False alarms (lower)"]
    cells = []
    for name, scores in row_scores.items():
        iou = "" if scores.iou is None else f"{scores.iou:.4f}"
        empty_count = scores.empty_image_count
        false_alarms = f"{scores.false_alarm_count} of {empty_count}" if empty_count else "no empty images"
        cells.append([name, iou, scores.detected_part_count, scores.missed_part_count, false_alarms])
    page.add_table("Thresholded masks", note, header, cells)


def _add_paper_scores(page: Page, row_scores: dict[str, PaperScores]) -> None:
    note = (
        "Each prediction is min-max normalized. F has beta² = 0.3 and is computed from the dataset's mean precision "
        "and recall. MAE is the mean absolute error. Each header says which direction is better."
    )
    cells = [
        [name, *(f"{getattr(scores, metric):.4f}" for metric in _PAPER_METRIC_HEADERS)]
        for name, scores in row_scores.items()
    ]
    page.add_table("Published metrics", note, ["", *_PAPER_METRIC_HEADERS.values()], cells)


def _add_curves(page: Page, row_scores: dict[str, PaperScores], default_labels: list[str]) -> None:
    """Threshold 0 selects every pixel, so it is omitted."""
    line_widths = {label: 2.5 if label in default_labels else 1 for label in row_scores}
    with page.add_plot("Precision against recall. Up and to the right is better.") as axes:
        if axes:
            for label, scores in row_scores.items():
                curves = scores.curves
                axes.plot(curves.recall[1:], curves.precision[1:], label=label, linewidth=line_widths[label])
            axes.set(xlabel="recall", ylabel="precision")
            axes.set(xlim=widen_score_axis(axes.get_xlim()), ylim=widen_score_axis(axes.get_ylim()))
            axes.legend(fontsize=8)
    with page.add_plot("F against the threshold, in the same colors. Higher is better.") as axes:
        if axes:
            for label, scores in row_scores.items():
                axes.plot(range(1, 256), scores.curves.f[1:], linewidth=line_widths[label])
            axes.set(xlabel="threshold", ylabel="F", ylim=widen_score_axis(axes.get_ylim()))
