"""The preview page, in Chromium."""

import os
import shutil
import threading
from fractions import Fraction

import numpy as np
import pytest

from edge import InputError, Notice, Result
from edge.media.frame import Frame, StreamInfo
from edge.server.token_file import get_token_path
from edge.sinks.preview import Preview
from edge.sources.base import SourceState
from tests.support.images import make_square_frame
from tests.support.media import make_result
from tests.support.system import find_free_port, wait_until

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("chromedriver"), reason="Chromium's driver is not installed"),
]

# The page keeps polling after its server closes. On the default port it could reach the preview of a parallel test.
EPHEMERAL_PORT = "0"


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    for flag in (*flags.split(), "disable-sync", *["no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as chrome:
        yield chrome


def map_elements(browser, selector, expression):
    """Evaluate the JavaScript `expression` with `it` bound to each element that matches `selector`."""
    return browser.execute_script(f"return [...document.querySelectorAll('{selector}')].map(it => {expression})")


def wait_for_text(browser, *texts):
    wait_until(lambda: all(text in "".join(map_elements(browser, "body", "it.innerText")) for text in texts))


def read_pixel(browser, source_index):
    pixels = map_elements(browser, "canvas", "[...it.getContext('2d').getImageData(40, 50, 1, 1).data]")
    return pixels[source_index] if pixels else []


def test_canvases_show_the_latest_frame_in_the_selected_view(browser):
    with Preview(["door", "yard"], address=EPHEMERAL_PORT) as preview:
        preview.write(make_result(make_square_frame()))
        preview.write(make_result(make_square_frame(100), source=1))
        browser.get(preview.url)
        wait_until(lambda: read_pixel(browser, 0)[:3] == pytest.approx([140, 235, 150], abs=8))
        browser.find_element("xpath", "//button[text()='mask']").click()
        wait_until(lambda: read_pixel(browser, 0)[:1] > [250] and read_pixel(browser, 1)[:1] < [5])
        preview.write(make_result(make_square_frame(), 1, source=1))
        wait_until(lambda: read_pixel(browser, 1)[:1] > [250])


def test_page_shows_statistics_until_the_run_finishes(browser):
    names = ["<b>door</b>", "yard"]  # markup in a name must be shown as text
    with Preview(names, address=EPHEMERAL_PORT, title="model") as preview:
        browser.get(preview.url)
        preview.write(make_result(make_square_frame()))
        wait_for_text(browser, *names, "FPS", "ms latency", "Process memory")
    wait_for_text(browser, "The run has finished.")


class TestSourceStates:
    @pytest.fixture(scope="class")
    @classmethod
    def preview(cls, browser):
        with Preview(["running", "file", "corrupt", "camera", "new"], address=EPHEMERAL_PORT) as preview:
            for index, state in ((1, SourceState.ENDED), (2, SourceState.FAILED), (3, SourceState.LOST)):
                preview.write(make_result(make_square_frame(), source=index))
                preview.handle_notice(Notice(state, "A reason.", index))
            browser.get(preview.url)
            yield preview

    def test_caption_shows_the_state(self, browser, preview):
        wait_for_text(browser, "ended after 1 frame", "failed. A reason.", "lost, reconnecting", "new · connecting")

    def test_sources_that_are_not_running_are_dimmed(self, browser, preview):
        def is_only_first_source_undimmed():
            preview.write(make_result(make_square_frame()))
            return map_elements(browser, "canvas", "getComputedStyle(it).filter === 'none'") == [True] + [False] * 4

        wait_until(is_only_first_source_undimmed)

    def test_stalled_source_is_reported(self, browser, preview, monkeypatch):
        monkeypatch.setattr("edge.inference.statistics.STALL_TIMEOUT_SECONDS", 0)
        preview.write(make_result(make_square_frame()))
        wait_for_text(browser, "running · no frame for")


def test_failed_run_shows_its_error(browser):
    with pytest.raises(InputError), Preview(address=EPHEMERAL_PORT) as preview:
        browser.get(preview.url)
        wait_for_text(browser, "connecting")
        raise InputError("The disk is full.")
    wait_for_text(browser, "The run has failed. The disk is full.")


def test_hung_run_is_distinguished_from_an_unreachable_one(browser):
    preview = Preview(address=EPHEMERAL_PORT)
    unblocked = threading.Event()
    browser.get(preview.url)
    wait_for_text(browser, "connecting")
    preview._server.get_status = lambda: unblocked.wait() and preview.get_status()
    wait_for_text(browser, "It may be hung.", "not live")
    preview._server.close()
    unblocked.set()
    wait_for_text(browser, "cannot be reached")


def test_restart_replaces_the_tiles(browser):
    port = str(find_free_port())
    with Preview(["a", "b", "c"], address=port) as preview:
        browser.get(preview.url)
        wait_for_text(browser, "c · connecting")
    with Preview(["d"], "blur", port):
        wait_until(lambda: map_elements(browser, "figure bdi", "it.textContent") == ["d"])
        assert map_elements(browser, "button", "it.textContent") == ["blur"]


def test_changed_token_is_reported(browser):
    port = str(find_free_port())
    with Preview(address=port) as preview:
        browser.get(preview.url)
        wait_for_text(browser, "connecting")
    get_token_path().unlink()
    with Preview(address=port):
        wait_for_text(browser, "The token has changed.")


def get_selected_views(browser):
    return map_elements(browser, "button[aria-pressed=true]", "it.textContent")


def test_view_survives_a_reload_and_is_fixed_once_the_run_ends(browser):
    with Preview(address=EPHEMERAL_PORT) as preview:
        browser.get(preview.url)
        wait_until(lambda: get_selected_views(browser) == ["overlay"])
        browser.find_element("xpath", "//button[text()='boxes']").click()
        browser.refresh()
        wait_until(lambda: get_selected_views(browser) == ["boxes"])
    wait_for_text(browser, "The run has finished.")
    browser.find_element("xpath", "//button[text()='mask']").click()
    assert get_selected_views(browser) == ["boxes"]


def set_viewport(browser, width, height):
    metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


class TestSixSourcesOnAPhone:
    """The first source is in portrait orientation, and the third is lost."""

    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def open_page(cls, browser):
        set_viewport(browser, 390, 700)
        names = [f"rtsp://operator:***@camera-{index}.example:554/stream/main" for index in range(6)]
        with Preview(names, address=EPHEMERAL_PORT) as preview:
            for index, shape in enumerate([(160, 90, 3)] + [(90, 160, 3)] * 5):
                preview.write(make_result(np.zeros(shape, np.uint8), source=index))
            reason = f"{names[2]} stopped producing frames. Check its cable or its server."
            preview.handle_notice(Notice(SourceState.LOST, reason, 2))
            browser.get(preview.url)
            wait_until(lambda: map_elements(browser, "canvas", "it.width") == [90] + [160] * 5)
            browser.execute_script("layOutGrid()")
            yield

    def test_each_caption_is_inside_its_tile(self, browser):
        assert map_elements(browser, "figure", "it.scrollHeight <= it.clientHeight") == [True] * 6

    def test_portrait_source_does_not_shrink_the_others(self, browser):
        image_widths = map_elements(browser, "canvas", "Math.min(it.clientWidth, it.clientHeight * 16 / 9)")
        assert min(image_widths[1:]) >= 160

    def test_portrait_source_does_not_stretch_its_row(self, browser):
        assert map_elements(browser, "canvas", "it.clientHeight")[0] < 200

    def test_buttons_are_at_least_44_pixels(self, browser):
        assert min(map_elements(browser, "button", "Math.min(it.offsetWidth, it.offsetHeight)")) >= 44


@pytest.mark.parametrize(("width", "height"), [(1280, 720), (390, 800)])
def test_four_tiles_fit_the_viewport_with_square_pixels(browser, width, height):
    set_viewport(browser, width, height)
    frame = Frame(make_square_frame(), 0.0, StreamInfo("wide", pixel_aspect=Fraction(2)))
    with Preview(["x" * 60, "שער", "c", "d"], address=EPHEMERAL_PORT) as preview:
        for source_index in range(4):
            preview.write(Result(frame, make_square_frame()[..., 0], 0, source_index))
        browser.get(preview.url)
        wait_until(lambda: map_elements(browser, "canvas", "[it.width, it.height]") == [[320, 120]] * 4)
        boxes = map_elements(browser, "figure", "it.getBoundingClientRect()")
    assert all(box["right"] <= width and box["bottom"] <= height for box in boxes)
