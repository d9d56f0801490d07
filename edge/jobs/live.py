"""A run over videos and live sources. Each source has its own output; all share the preview and the JSON."""

import logging
import os
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from edge.core.errors import InputError
from edge.core.logs import enable_timestamps
from edge.core.progress import ProgressBar
from edge.inference.result import Result
from edge.inference.saliency import Saliency
from edge.inference.statistics import SourceStatus, Statistics
from edge.jobs.directory import warn_no_subject
from edge.jobs.options import InputOptions, OutputOptions
from edge.jobs.sink_group import JobOutput, SinkGroup
from edge.media.urls import redact_url
from edge.server.systemd import SystemdNotifier
from edge.sinks import Output
from edge.sinks.jsonl import open_json_sink
from edge.sinks.queue_policy import DISPLAY_QUEUE_POLICY
from edge.sinks.threaded import ThreadedSink
from edge.sources.base import Notice, Source, SourceState
from edge.views import View

if TYPE_CHECKING:
    from edge.jobs.status_server import StatusServer
    from edge.sinks.window import Window

log = logging.getLogger("edge.run")


@dataclass(frozen=True)
class LiveJob:
    sources: Sequence[Source]
    outputs: Sequence[Output]  # one for each source, or none
    view: View
    input_options: InputOptions
    output_options: OutputOptions
    detection_options: Mapping[str, Any]  # as `Saliency.stream` takes them


def assign_outputs(sources: Sequence[Source], outputs: Sequence[Output]) -> Sequence[Output]:
    """Return one output for each source, or none. A single file or directory is split among several sources."""
    if len(outputs) == 1 < len(sources):
        outputs = outputs[0].split([source.output_stem for source in sources])
    if outputs and len(outputs) != len(sources):
        raise InputError(f"There are {len(sources)} sources and {len(outputs)} outputs. Give -o once for each source.")
    destinations = [os.path.realpath(output.path) if output.path else output.target for output in outputs]
    for index, output in enumerate(outputs):
        if destinations[index] in destinations[:index]:
            raise InputError(f"Two sources have the same output, -o {redact_url(output.target)}. Give each its own.")
    return outputs


def run_live_job(saliency: Saliency, job: LiveJob) -> None:
    """Return only if every output is complete. An interrupt is the normal end of a live source."""
    live_run = _LiveRun(saliency, job)
    try:
        live_run.run()
    except _NormalStop:
        live_run.raise_source_failures()


class _NormalStop(KeyboardInterrupt):
    """An interrupt that leaves no file source's output incomplete. A second interrupt has the base type."""


class _LiveRun:
    def __init__(self, saliency: Saliency, job: LiveJob) -> None:
        self._saliency = saliency
        self._job = job
        self._statistics = [Statistics(source.name, source.is_live) for source in job.sources]
        self._sinks = SinkGroup()
        self._systemd = SystemdNotifier()
        self._window: Window | None = None
        self._status_server: StatusServer | None = None

    def run(self) -> None:
        with ExitStack() as exit_stack:
            exit_stack.callback(self._log_summaries)
            exit_stack.enter_context(self._sinks)
            try:
                self._open_outputs()
                self._open_displays()
                self._start_status_server(exit_stack)
                results = exit_stack.enter_context(closing(self._open_stream()))
                exit_stack.callback(self._systemd.notify_stopping)
                self._process_results(results)
            except KeyboardInterrupt:
                if self._is_stop_normal():
                    raise _NormalStop from None
                raise

    def raise_source_failures(self) -> None:
        """Report the sources that failed or never connected. The stream does so only if it runs to its end."""
        reasons = [
            source.notice.reason
            for source in self._statistics
            if source.notice and (source.status is SourceStatus.FAILED or _has_never_connected(source))
        ]
        if reasons:
            raise InputError("\n".join(reasons))

    def _open_outputs(self) -> None:
        for source_index, output in enumerate(self._job.outputs):
            self._sinks.outputs.append(JobOutput(output.name, output.open(self._job.view), source_index))
        if json_path := self._job.output_options.json:
            json_sink = open_json_sink(json_path, is_live=self._has_live_source())
            self._sinks.outputs.append(JobOutput(str(json_path), json_sink, source_index=None))

    def _open_displays(self) -> None:
        options = self._job.output_options
        if options.window:
            from edge.sinks.window import Window

            self._window = Window(self._job.view)
            self._sinks.displays.append(ThreadedSink(self._window, "The window", DISPLAY_QUEUE_POLICY))
        if options.serves_preview:
            from edge.sinks.preview import Preview

            source_names = [source.name for source in self._job.sources]
            preview = Preview(source_names, self._job.view, options.preview or "", self._saliency.description)
            self._sinks.displays.append(preview)
            log.info("Preview at %s", preview.url)

    def _start_status_server(self, exit_stack: ExitStack) -> None:
        options = self._job.output_options
        if options.status_port is None:
            return
        from edge.jobs.status_server import StatusServer

        server = StatusServer(
            options.status_host, options.status_port, self._saliency.description, self._statistics, self._sinks.outputs
        )
        self._status_server = exit_stack.enter_context(closing(server))
        log.info("Health at %shealth and metrics at %smetrics", server.url, server.url)

    def _open_stream(self) -> Generator[Result, None, None]:
        job = self._job
        is_display_only = bool(self._sinks.displays) and not self._sinks.outputs
        return self._saliency.stream(
            *job.sources,
            smooth=job.input_options.smooth,
            reuse=job.input_options.reuse,
            view=job.outputs[0].select_view(job.view) if job.outputs else None,
            frames=job.input_options.frames,
            size=job.input_options.size,
            audio=job.input_options.audio,
            rate=job.input_options.rate,
            pace=is_display_only or any(output.is_realtime for output in job.outputs),
            on_notice=self._handle_notice,
            **job.detection_options,
        )

    def _process_results(self, results: Iterable[Result]) -> None:
        is_monitored = self._status_server is not None
        can_start_without_frames = len(self._statistics) > 1 and self._has_live_source()
        if is_monitored or can_start_without_frames:
            enable_timestamps()
        with ProgressBar(unit=" frames") as progress_bar:
            for result in results:
                self._sinks.write(result)
                self._record_result(result)
                if len(self._statistics) == 1:
                    progress_bar.total = self._job.input_options.frames or result.origin.stream_info.frame_count
                progress_bar.update()
                if self._sinks.is_every_pipe_closed:
                    raise _NormalStop
                if self._window and self._window.closed:
                    raise KeyboardInterrupt

    def _record_result(self, result: Result) -> None:
        source = self._statistics[result.source]
        source.add(result)
        if source.frame_count == 1:
            self._systemd.notify_ready()
            if source.is_live:
                enable_timestamps()
        self._systemd.notify_watchdog()
        if self._status_server:
            self._status_server.record_latency(result)
        if source.frame_count == self._job.input_options.frames:  # the stream sends no notice at the limit
            self._record_notice(Notice(SourceState.ENDED, source=result.source))
        if result.origin.path and not result.regions:
            warn_no_subject(result.origin.path)

    def _handle_notice(self, notice: Notice) -> None:
        self._record_notice(notice)
        self._sinks.handle_notice(notice)

    def _record_notice(self, notice: Notice) -> None:
        self._statistics[notice.source].notice = notice
        if notice.state is SourceState.ENDED:
            self._sinks.ended_source_indices.add(notice.source)

    def _has_live_source(self) -> bool:
        return any(source.is_live for source in self._statistics)

    def _is_stop_normal(self) -> bool:
        has_unfinished_file = any(not source.is_live and source.notice is None for source in self._statistics)
        if has_unfinished_file and self._sinks.outputs:
            return False
        return self._has_live_source() or bool(self._window and self._window.closed)

    def _log_summaries(self) -> None:
        for source in self._statistics:
            if source.frame_count:
                log.info("%s", source.format_summary())


def _has_never_connected(source: Statistics) -> bool:
    return source.status is SourceStatus.LOST and not source.frame_count
