"""The run command on multi-page images."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from edge import open_sink, read_picture
from tests.support.pages import write_pages


@pytest.fixture(autouse=True)
def scan():
    write_pages("scan.tif", 3)


def compute_centroid_x(path):
    return np.nonzero(read_picture(path)[..., 0] > 127)[1].mean()


@pytest.mark.parametrize("target", ["out/", "out/scan.png"])
def test_each_page_has_an_output(invoke_run, target):
    assert invoke_run("scan.tif", "--view", "mask", "-o", target)[0] == 0
    centroids = {path.name: compute_centroid_x(path) for path in Path("out").iterdir()}
    assert centroids == pytest.approx({"scan.png": 49.5, "scan-page2.png": 79.5, "scan-page3.png": 109.5}, abs=1)


def test_resumed_job_writes_only_the_missing_page(invoke_run):
    invoke_run("scan.tif", "-o", "out/")
    Path("out/scan-page2.png").unlink()
    assert "Wrote 1 files to out (2 already done)" in invoke_run("scan.tif", "-o", "out/")[1]


def test_output_of_another_page_is_not_up_to_date(invoke_run):
    invoke_run("scan.tif", "-o", "out/")
    Path("out/scan-page3.png").replace("out/scan-page2.png")
    assert "(1 already done)" in invoke_run("scan.tif", "-o", "out/")[1]


def test_later_page_does_not_replace_a_users_file(invoke_run):
    Path("out-page2.png").write_text("the user's")
    assert invoke_run("scan.tif", "-o", "out.png")[0] == 1
    assert Path("out-page2.png").read_text() == "the user's"


def test_json_records_number_the_pages(invoke_run):
    invoke_run("scan.tif", "--json", "out.jsonl")
    assert [json.loads(line)["page"] for line in Path("out.jsonl").read_text().splitlines()] == [1, 2, 3]


def test_standard_output_rejects_several_pages(invoke_run):
    status, output = invoke_run("scan.tif", "-o", "-")
    assert status == 1
    assert "scan.tif has 3 pages" in output


def test_api_names_the_pages_as_the_command_does(brightness_model):
    with open_sink("out/") as sink:
        for result in brightness_model.stream("scan.tif"):
            sink.write(result)
    assert set(os.listdir("out")) == {"scan.png", "scan-page2.png", "scan-page3.png"}
