"""A report as JSON, as Markdown and as one self-contained HTML page. All text is escaped."""

import base64
import html
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import cv2

from edge.core.dependencies import require_extra
from edge.core.errors import BackendError
from edge.core.overwrite import ALWAYS_REPLACE, write_atomically
from edge.core.serialization import JsonObject, dump_document
from edge.core.types import Pixels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MIN_SCORE_SPAN = 0.05
_SCORE_MARGIN = 0.002  # keeps a marker at 0 or 1 inside the axes

# A table that is wider than the viewport scrolls horizontally, with a sticky first column.
_STYLE = """
body{font:16px/1.45 system-ui,sans-serif;max-width:960px;margin:1.5em auto;padding:0 1em;color:#1c2024;background:#fff}
h1,h2,h3,p,figcaption{overflow-wrap:anywhere}h1{font-size:1.5em}h3{margin-bottom:0}h3+p{margin:.2em 0;color:#525b64}
img{max-width:100%}figure{margin:1em 0}.table{overflow-x:auto;margin:.6em 0 1.4em}
table{border-collapse:collapse;font-size:14px;font-variant-numeric:tabular-nums}
td,th{padding:4px 10px 4px 0;min-width:5.5em;border-bottom:1px solid #d8dde2;text-align:left;vertical-align:top}
td:first-child,th:first-child{position:sticky;left:0;background:#fff}
"""


class Page:
    def __init__(self, title: str) -> None:
        self._title = title
        self._html: list[str] = []
        self._markdown: list[str] = []
        self.add_heading(title, 1)

    def add_heading(self, text: str, level: int = 2) -> None:
        self._html.append(f"<h{level}>{html.escape(text)}</h{level}>")
        self._markdown.append(f"{'#' * level} {_escape_markdown(text)}")

    def add_text(self, text: str) -> None:
        self._html.append(f"<p>{html.escape(text)}</p>")
        self._markdown.append(_escape_markdown(text))

    def add_table(self, title: str, note: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        if not rows:
            return
        self.add_heading(title, 3)
        if note:
            self.add_text(note)
        cells = [[str(cell) for cell in row] for row in (header, *rows)]
        body = "".join(_format_html_row(row, "td" if index else "th") for index, row in enumerate(cells))
        self._html.append(f'<div class="table"><table>{body}</table></div>')
        cells.insert(1, ["---"] * len(header))
        self._markdown.append("\n".join(f"| {' | '.join(map(_escape_markdown, row))} |" for row in cells))

    def add_machine_table(self, description: Mapping[str, str]) -> None:
        self.add_table("Measured on", "", ["Component", "Description"], list(description.items()))

    def add_image(self, image: Pixels, caption: str) -> None:
        self._add_figure("jpeg", cv2.imencode(".jpg", image)[1].tobytes(), caption)

    @contextmanager
    def add_plot(self, caption: str) -> Iterator["Axes | None"]:
        """Yield the axes to draw on. If Matplotlib is missing, add a note to the page and yield None."""
        try:
            with require_extra("reports"):
                from matplotlib import rc_context
                from matplotlib.figure import Figure
        except BackendError as error:
            self.add_text(f"No plot. {error}")
            yield None
            return
        with rc_context({"text.parse_math": False}):
            figure = Figure((5.2, 4.2), layout="constrained")
            yield figure.subplots()
            data = io.BytesIO()
            figure.savefig(data, format="png", dpi=130)
        self._add_figure("png", data.getvalue(), caption)

    def save(self, output_directory: Path, name: str, version: int, data: JsonObject) -> None:
        head = (
            f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{html.escape(self._title)}</title>'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
        )
        page = "\n".join([head, f"<style>{_STYLE}</style>", *self._html, "</html>\n"])
        markdown = "\n\n".join(self._markdown) + "\n"
        for suffix, text in (("json", dump_document(name, version, data)), ("md", markdown), ("html", page)):
            write_atomically(output_directory / f"{name}.{suffix}", text.encode(errors="replace"), ALWAYS_REPLACE)
        print(markdown, f"Wrote {name}.json, {name}.md and {name}.html to {output_directory}.", sep="\n")

    def _add_figure(self, image_format: str, data: bytes, caption: str) -> None:
        source = f"data:image/{image_format};base64,{base64.b64encode(data).decode()}"
        caption = html.escape(caption)
        self._html.append(f'<figure><img src="{source}" alt="{caption}"><figcaption>{caption}</figcaption></figure>')


def widen_score_axis(limits: tuple[float, float]) -> tuple[float, float]:
    """Return the limits of an axis of scores in 0..1, widened so that a negligible difference looks negligible."""
    low, high = limits
    if high - low >= MIN_SCORE_SPAN:
        return limits
    centered_low = (low + high - MIN_SCORE_SPAN) / 2
    low = min(max(centered_low, -_SCORE_MARGIN), 1 + _SCORE_MARGIN - MIN_SCORE_SPAN)
    return low, low + MIN_SCORE_SPAN


def _format_html_row(cells: Sequence[str], tag: str) -> str:
    return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*|<>\[\]])", r"\\\1", " ".join(text.split()))
