"""The ZIP archive that a user attaches to a bug report. It holds no images and no stream URLs."""

import json
import os
import pkgutil
import subprocess
import zipfile
from importlib import metadata
from pathlib import Path

from edge.core.dependencies import require_opencv
from edge.core.overwrite import NEVER_REPLACE, replace_atomically
from edge.core.subprocess_runner import run_in_subprocess

_VARIABLES = ("EDGE_SALIENCY_CACHE", "EDGE_SALIENCY_CODECS", "EDGE_SALIENCY_CUDA", "CUDA_VISIBLE_DEVICES")
_GPU_FIELDS = "name,driver_version,memory.total,memory.used,power.limit,clocks.max.sm"
_COMMAND_TIMEOUT_SECONDS = 20


def write_archive(path: Path, findings: str) -> None:
    members = {
        "doctor.txt": findings,
        "benchmark.json": _run_benchmark(),
        "packages.txt": "\n".join(
            sorted({f"{package.name}=={package.version}" for package in metadata.distributions()})
        ),
        "environment.txt": "\n".join(f"{name}={os.environ[name]}" for name in _VARIABLES if name in os.environ),
        "gpu.txt": _query_gpu(),
    }
    home_prefix = f"{Path.home()}{os.sep}"
    with (
        replace_atomically(path, NEVER_REPLACE) as partial_path,
        zipfile.ZipFile(partial_path, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        for name, text in members.items():
            archive.writestr(name, f"{text.replace(home_prefix, f'~{os.sep}')}\n")


def _run_benchmark() -> str:
    try:
        require_opencv()
        body = run_in_subprocess(pkgutil.resolve_name("edge.diagnostics.benchmark:run_benchmark"))
    except Exception as error:  # the archive is most needed where the benchmark fails
        body = {"error": f"{type(error).__name__}: {error}"}
    return json.dumps(body, indent=1)


def _query_gpu() -> str:
    command = ["nvidia-smi", f"--query-gpu={_GPU_FIELDS}", "--format=csv"]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=_COMMAND_TIMEOUT_SECONDS).stdout
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"nvidia-smi did not run: {error}"
