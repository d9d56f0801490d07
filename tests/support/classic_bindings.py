"""Installs classic TensorRT's Python bindings on stub libraries, so that the fake TensorRT can autospec their classes.

python tests/support/classic_bindings.py 10.3 DIRECTORY && PYTHONPATH=DIRECTORY python -m pytest -m fake_gpu
"""

import subprocess
import sys
from pathlib import Path

PACKAGES = {"10.3": "tensorrt-cu12-bindings==10.3.0", "11.4": "tensorrt-cu13-bindings==11.4.0.106"}
FACTORIES = (
    *("createInferBuilder_INTERNAL", "createInferRefitter_INTERNAL", "createInferRuntime_INTERNAL"),
    *("createNvOnnxParserRefitter_INTERNAL", "createNvOnnxParser_INTERNAL", "getNvOnnxParserVersion"),
    *("getBuilderPluginRegistry", "getPluginRegistry", "initLibNvInferPlugins"),
)


def install_bindings(version, directory):
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", directory]
    subprocess.run([*pip, PACKAGES[version]], check=True)
    source = "".join(f"void *{name}(void) {{ return 0; }}\n" for name in FACTORIES)
    for library in ("nvinfer", "nvinfer_plugin", "nvonnxparser"):
        path = directory / "tensorrt_bindings" / f"lib{library}.so.{version.split('.')[0]}"
        subprocess.run(["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", path], input=source, text=True, check=True)
    (directory / "tensorrt.py").write_text(
        "from tensorrt_bindings import *\nfrom tensorrt_bindings import __version__\n"
    )


if __name__ == "__main__":
    install_bindings(sys.argv[1], Path(sys.argv[2]))
