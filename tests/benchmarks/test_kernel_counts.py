import pytest

from benchmarks.kernel_counts import KernelCounts, parse_verbose_log
from edge import BackendError
from tests.support.system import run_python


def format_tensor(dimensions, datatype):
    return f" {{ Name: t, Dimensions: [{dimensions}], Strides: [1], Datatype: {datatype}, Format: Linear }}"


def test_traffic_counts_only_the_activations_of_kernels():
    tensors = (
        format_tensor("1,1000,1000", "Half"),
        format_tensor("9000000", "Float"),
        format_tensor("500,1000", "Float"),
    )
    kernel = "Name: a, LayerType: kgen, Inputs: [{}], Constants: [{}], Outputs: [{}], TacticName: x".format(*tensors)
    wait = "Name: b, LayerType: wait, Inputs: [], Constants: [], Outputs: [], TacticName: "
    assert parse_verbose_log([f"{kernel}\n{wait}", kernel]) == KernelCounts(kernel_count=2, traffic_mb=8.0)


def test_an_unknown_log_format_is_an_error():
    with pytest.raises(BackendError, match="lists no layers"):
        parse_verbose_log(["Name: a, LayerType: CaskConvolution, in another format"])


def test_the_default_fp16_engine_has_at_most_80_kernels():
    pytest.importorskip("tensorrt_rtx")
    process = run_python("-m", "benchmarks.kernel_counts")  # TensorRT keeps the first logger of its process
    assert process.returncode == 0, process.stderr
    assert 60 < int(process.stdout.split()[0]) <= 80
