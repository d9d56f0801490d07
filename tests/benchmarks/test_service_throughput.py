import re

import psutil
import pytest

from benchmarks import service_throughput
from edge.core.errors import BackendError
from tests.support.http_service import serve_in_thread, skip_without_serve_extra

skip_without_serve_extra()


@pytest.mark.slow
def test_table_has_a_row_for_each_client_count(tiny_model_path, capsys):
    options = "--rembg= --clients 1 2 --seconds 0.01 --rounds 1 --memory-requests 10"
    service_throughput.main([*options.split(), "--", "--model", str(tiny_model_path), "--backend", "onnxruntime"])
    output = capsys.readouterr().out
    assert re.findall(r"^\| edge-saliency serve \| (\d) \| \d", output, re.M) == ["1", "2"]
    assert re.search(r"MB: (\d+, ){9}\d+$", output)


@pytest.mark.parametrize(("view", "cause"), [("overlay", "not a grayscale PNG"), ("sepia", "answered 400")])
def test_response_that_is_not_a_mask_fails_the_measurement(brightness_model, view, cause):
    spec = service_throughput.ServiceSpec("service", [], "/v1/render", {"view": view})
    body = service_throughput.encode_form(service_throughput.create_jpegs()[0], spec.form_fields)
    with serve_in_thread(brightness_model) as client, pytest.raises(BackendError, match=cause):
        service_throughput.measure_load(service_throughput.Service(spec, client.port, psutil.Process(), [body]), 1, 1)
