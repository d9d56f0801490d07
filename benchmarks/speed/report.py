"""Formats the speed report."""

import itertools
from collections.abc import Callable, Mapping
from pathlib import Path

from benchmarks.page import Page, widen_score_axis
from benchmarks.speed.results import (
    EAGER_TORCH,
    FORMAT_VERSION,
    MASK_1080P,
    NETWORK,
    OVERLAY_1080P,
    REMBG,
    ROW_DESCRIPTIONS,
    VIDEO,
    ModelResults,
    Operation,
    RunnerResult,
    SpeedResults,
)
from benchmarks.speed.scope import ReportScope
from benchmarks.speed.timing import MIN_TAIL_CALL_COUNT, ROUND_COUNT
from benchmarks.speed.worker import WARM_UP_CALL_COUNT

_Columns = Mapping[str, Callable[[RunnerResult], str]]

_SALIENCY_COLOR = "#1b7f3b"
_BASELINE_COLOR = "#8a949e"
_RESOURCE_COLUMNS: _Columns = {
    "Peak host MB": lambda row: f"{row.host_mb:.0f}",
    "GPU MB": lambda row: "" if row.gpu_mb is None else f"{row.gpu_mb:.0f}",
    "First mask, s": lambda row: f"{row.startup_seconds:.2f}",
    "Joules per frame": lambda row: "" if row.joules is None else f"{row.joules:.3f}",
}
_ACCURACY_COLUMNS: _Columns = {
    "Difference from PyTorch (lower)": lambda row: "" if row.mask_difference is None else f"{row.mask_difference:.4f}",
    "Max F (higher)": lambda row: f"{row.paper_scores.max_f:.4f}" if row.paper_scores else "",
    "MAE (lower)": lambda row: f"{row.paper_scores.mae:.4f}" if row.paper_scores else "",
}


def write_report(results: SpeedResults, scope: ReportScope, output_directory: Path) -> None:
    page = Page("edge-saliency: speed")
    for model in results.models:
        if model.default_row:
            page.add_text(_format_headline(model, model.default_row, results.dataset_name))
    if scope.omitted_baselines:
        names = ",".join(group.value for group in scope.omitted_baselines)
        page.add_text(f"For the baselines that were omitted, pass --rows {names} or --all.")
    _add_speed_accuracy_plot(page, results)
    for model in results.models:
        page.add_heading(model.label)
        _add_speedup_table(page, model)
        _add_latency_tables(page, model)
        _add_video_tables(page, model, results.video_description)
        note = "Each header says which direction is better. Masks are in 0..1."
        _add_column_table(page, "Accuracy", note, model, _ACCURACY_COLUMNS)
        _add_column_table(page, "Memory and start-up", "Lower is better.", model, _RESOURCE_COLUMNS)
        cells = [[name, timings.median.format()] for name, timings in model.views.items()]
        note = "Median milliseconds from a 1080p frame to the view, the network included. Lower is better."
        page.add_table("Views", note, ["View", "Milliseconds"], cells)
        _add_command_table(page, model)
        _add_scaling_tables(page, model)
        errors = [(row.name, row.error) for row in model.rows] + [(row.job_name, row.error) for row in model.commands]
        for name, error in errors:
            if error:
                page.add_text(f"Not measured: {name}. {error}")
    _add_method_section(page, results)
    page.save(output_directory, "speed", FORMAT_VERSION, results.to_json())


def _format_headline(model: ModelResults, default_row: RunnerResult, dataset_name: str | None) -> str:
    sentences = [_describe_speed(model, default_row), _describe_accuracy(model, default_row, dataset_name)]
    if missing_baselines := [row.name for row in model.rows if row.error and row.is_baseline]:
        sentences.insert(1, f"Baselines that did not run, and may be faster: {', '.join(missing_baselines)}.")
    return " ".join(sentences)


def _describe_speed(model: ModelResults, default_row: RunnerResult) -> str:
    timings = default_row.timings[MASK_1080P]
    sentence = f"{model.label} takes a 1080p frame to its mask in {timings.median.value:.1f} ms ({default_row.detail})"
    speedups = [
        f"{timings.compute_speedup(row.timings[MASK_1080P]).value:.1f}x as fast as {row.name}"
        for row in model.successful_rows
        if row.is_baseline
    ]
    return f"{sentence}: {', '.join(speedups)}." if speedups else f"{sentence}; no baseline was timed."


def _describe_accuracy(model: ModelResults, default_row: RunnerResult, dataset_name: str | None) -> str:
    max_f = {row.name: row.paper_scores.max_f for row in model.successful_rows if row.paper_scores}
    if default_row.name in max_f:
        baselines = [f"{max_f[name]:.3f} for {name}" for name in (EAGER_TORCH, REMBG) if name in max_f]
        comparison = f", against {' and '.join(baselines)}" if baselines else ""
        return f"Its max F on {dataset_name} is {max_f[default_row.name]:.3f}{comparison} (1 is perfect)."
    if default_row.mask_difference is None:
        return "Its accuracy was not measured: pass --data with images and ground-truth masks."
    return f"Its masks differ from PyTorch's by {default_row.mask_difference:.2%} of their range, on average."


def _add_speed_accuracy_plot(page: Page, results: SpeedResults) -> None:
    def get_accuracy(row: RunnerResult) -> float | None:
        if results.dataset_name:
            return row.paper_scores.max_f if row.paper_scores else None
        return row.mask_difference

    metric = "max F (higher is better)" if results.dataset_name else "difference from PyTorch (lower is better)"
    rows = [(model, row) for model in results.models for row in model.successful_rows if get_accuracy(row) is not None]
    if not rows:
        return
    with page.add_plot("Speed against accuracy, for a 1080p frame to its mask.") as axes:
        if axes:
            for (model, row), marker in zip(rows, itertools.cycle("osD^vP*Xph<>")):
                label = f"{model.label}: {row.name}" if len(results.models) > 1 else row.name
                color = _BASELINE_COLOR if row.is_baseline else _SALIENCY_COLOR
                axes.scatter(row.compute_fps(MASK_1080P), get_accuracy(row), marker=marker, color=color, label=label)
            axes.set(xscale="log", xlabel="frames per second (higher is better)", ylabel=metric)
            axes.set_ylim(widen_score_axis(axes.get_ylim()))
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter("")
            axes.grid(which="both", color="#eceff1")
            axes.set_axisbelow(True)
            axes.figure.legend(loc="outside lower center", ncols=2, fontsize=8)


def _add_speedup_table(page: Page, model: ModelResults) -> None:
    if not (default_row := model.default_row):
        return
    workloads = (MASK_1080P, OVERLAY_1080P, VIDEO, NETWORK)
    cells = []
    for row in model.successful_rows:
        if row is not default_row:
            speedups = [default_row.timings[workload].compute_speedup(row.timings[workload]) for workload in workloads]
            cells.append([row.name, *(speedup.format("x") for speedup in speedups)])
    note = f"How many times as fast “{default_row.name}” is, with the range over the rounds. Higher is better."
    page.add_table("Speedup", note, ["Against", *map(str, workloads)], cells)


def _add_latency_tables(page: Page, model: ModelResults) -> None:
    rows = model.successful_rows
    note = "Median milliseconds, with the range over the rounds. Lower is better."
    cells = [[row.name, row.detail, row.timings[NETWORK].median.format()] for row in rows]
    page.add_table("The network alone", note, ["", "Configuration", "Milliseconds"], cells)
    for operation in (Operation.MASK, Operation.OVERLAY):
        size_names: list[str] = []
        cells = []
        for row in rows:
            timings_by_size = row.get_timings_by_size(operation)
            size_names = list(timings_by_size)  # the same for every row
            cells.append([row.name, *(timings.median.format() for timings in timings_by_size.values())])
        page.add_table(f"From a frame to its {operation.value}", note, ["", *size_names], cells)
    cells = []
    for row in rows:
        timings = row.timings[MASK_1080P]
        percentiles = map(timings.compute_percentile, (95, 99))
        labels = ["too few calls" if value is None else f"{value:.1f}" for value in percentiles]
        cells.append([row.name, str(len(timings.durations)), *labels])
    note = f"Milliseconds for {MASK_1080P}. A percentile needs {MIN_TAIL_CALL_COUNT} slower calls. Lower is better."
    page.add_table("Tail latency", note, ["", "Calls", "95th percentile", "99th percentile"], cells)


def _add_video_tables(page: Page, model: ModelResults, video: str) -> None:
    cells = [
        [row.name, f"{row.compute_fps(VIDEO):.0f}", row.video_cpu_ms.median.format()] for row in model.successful_rows
    ]
    note = f"{video}, in the steady state. The baselines decode with cv2.VideoCapture. CPU time covers all threads."
    page.add_table(str(VIDEO), note, ["", "Frames per second", "CPU ms per frame"], cells)
    cells = [[name, f"{cost.wall_ms:.2f}", f"{cost.cpu_ms:.2f}"] for name, cost in model.stages.items()]
    note = "Mean milliseconds per frame from that video to an overlay video, with each stage run alone."
    page.add_table("Stages", note, ["Stage", "Elapsed", "CPU time"], cells)


def _add_scaling_tables(page: Page, model: ModelResults) -> None:
    cells = [
        [batch.batch_size, batch.network_batch_size, f"{batch.network_ms:.2f}", f"{batch.mask_ms:.2f}"]
        for batch in model.batches
    ]
    header = ["Frames per call", "Network batch size", str(NETWORK), str(MASK_1080P)]
    page.add_table("Batch sizes", "Median milliseconds per frame. Lower is better.", header, cells)
    cells = [
        [count, f"{1000 / cost.wall_ms:.0f}", f"{model.streams[1].wall_ms / cost.wall_ms:.2f}x", f"{cost.cpu_ms:.2f}"]
        for count, cost in model.streams.items()
    ]
    header = ["Sources", "Total frames per second", "Against one source", "CPU ms per frame"]
    page.add_table("Several sources", "Concurrent copies of the video to JSON, with no mask reuse.", header, cells)


def _add_column_table(page: Page, title: str, note: str, model: ModelResults, columns: _Columns) -> None:
    """Add a table of those `columns` for which at least one row has a value."""
    rows = model.successful_rows
    formatters = {name: format_cell for name, format_cell in columns.items() if any(map(format_cell, rows))}
    if formatters:
        cells = [[row.name, *(format_cell(row) for format_cell in formatters.values())] for row in rows]
        page.add_table(title, note, ["", *formatters], cells)


def _add_command_table(page: Page, model: ModelResults) -> None:
    cells = []
    for command in model.commands:
        if command.error:
            continue
        comparison = ["", ""]
        if command.alternative_timings.rounds:
            alternative = f"{command.alternative_name}: {command.alternative_timings.median.format()}"
            comparison = [alternative, command.timings.compute_speedup(command.alternative_timings).format("x")]
        cells.append([command.job_name, command.timings.median.format(), *comparison])
    note = "Seconds from start to exit, with default settings and a warm cache. Fewer seconds are better."
    page.add_table("Whole commands", note, ["Job", "Ours", "Alternative", "Speedup"], cells)


def _add_method_section(page: Page, results: SpeedResults) -> None:
    page.add_heading("Method")
    page.add_text(
        f"Batch 1, on the {'GPU' if results.is_gpu else 'CPU'}, on photographs. Each row runs in its own process. The "
        f"rows are interleaved for {ROUND_COUNT} rounds, and each figure covers at least {results.duration_seconds:g} "
        f"s of calls. Each round begins with {WARM_UP_CALL_COUNT} untimed calls, and every call is synchronous. Memory "
        "is the peak up to 1080p. The first mask is timed once, from the start of the process, with a warm cache."
    )
    page.add_table("The rows", "", ["Row", "Description"], list(ROW_DESCRIPTIONS.items()))
    page.add_machine_table(results.machine)
