import json
import os
import shutil
from pathlib import Path

import pytest

from edge import Saliency
from edge.compiler import builder


@pytest.fixture
def build_calls(monkeypatch):
    """Use an empty cache, run the compiler's subprocess calls in this process, and record them."""
    calls = []

    def run_in_process(function, *arguments):
        calls.append(function)
        return function(*arguments)

    monkeypatch.setenv("EDGE_SALIENCY_CACHE", "cache")
    monkeypatch.setattr(builder, "run_in_subprocess", run_in_process)
    return calls


def test_relocated_cache_is_hit_without_writes(tiny_model_path, build_calls, monkeypatch):
    Saliency(tiny_model_path, "onnxruntime", "fp32").close()
    shutil.copytree("cache", "relocated", ignore=shutil.ignore_patterns("*.lock"))
    expected_names = sorted(os.listdir("relocated"))
    monkeypatch.setenv("EDGE_SALIENCY_CACHE", "relocated")
    Saliency(tiny_model_path, "onnxruntime", "fp32").close()
    assert len(build_calls) == 1
    assert sorted(os.listdir("relocated")) == expected_names


def test_truncated_model_name_keeps_one_entry_per_precision(tiny_model_path, build_calls):
    model_path = shutil.copy(tiny_model_path, f"{'写' * 30}{'x' * 60}.onnx")
    for precision in ("fp16", "fp32"):
        with Saliency(model_path, "onnxruntime", precision) as saliency:
            assert saliency.precision == precision


def test_record_with_any_key_missing_is_rebuilt(tiny_model_path, build_calls):
    Saliency(tiny_model_path, "onnxruntime", "fp32").close()
    record_path = next(Path("cache").glob("*.json"))
    record = json.loads(record_path.read_text())
    for missing_key in record:
        record_path.write_text(json.dumps({key: value for key, value in record.items() if key != missing_key}))
        Saliency(tiny_model_path, "onnxruntime", "fp32").close()
    assert len(build_calls) == 1 + len(record)
