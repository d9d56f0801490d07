"""Measure `edge-saliency serve` beside `rembg s`, from a 1080p JPEG to a PNG mask, over loopback."""

import argparse
import http.client
import io
import itertools
import secrets
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus

import cv2
import psutil
from PIL import Image

from edge.core.errors import BackendError, SaliencyError
from edge.core.options import make_positive_parser
from edge.core.types import Size
from edge.model.samples import load_sample_images
from edge.server.access import LOOPBACK_HOST, read_environment_token

IMAGE_SIZE = Size(1920, 1080)
JPEG_QUALITY = 90
MEMORY_SAMPLE_COUNT = 10
TIMEOUT_SECONDS = 300  # a first start builds or downloads a model
_BOUNDARY = secrets.token_hex(16)
_RUN_CLI = "import sys; from edge.cli import main; sys.exit(main())"


@dataclass(frozen=True)
class ServiceSpec:
    name: str
    command: Sequence[str]  # --host and --port are appended
    path: str
    form_fields: Mapping[str, str]


@dataclass(frozen=True)
class Service:
    spec: ServiceSpec
    port: int
    process: psutil.Process
    bodies: Sequence[bytes]

    def get_resident_megabytes(self) -> float:
        return self.process.memory_info().rss / 1e6

    def get_cpu_seconds(self) -> float:
        cpu_times = self.process.cpu_times()
        return cpu_times.user + cpu_times.system


@dataclass(frozen=True)
class Measurement:
    requests_per_second: float
    median_latency_seconds: float
    cpu_seconds_per_request: float


def create_jpegs() -> list[bytes]:
    images = [cv2.resize(image, IMAGE_SIZE, interpolation=cv2.INTER_CUBIC) for image in load_sample_images().values()]
    return [cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes() for image in images]


def encode_form(jpeg: bytes, fields: Mapping[str, str]) -> bytes:
    prefix = f"--{_BOUNDARY}\r\nContent-Disposition: form-data; "
    text_parts = "".join(f'{prefix}name="{name}"\r\n\r\n{value}\r\n' for name, value in fields.items())
    file_header = f'{prefix}name="file"; filename="image.jpg"\r\n\r\n'
    return b"".join([text_parts.encode(), file_header.encode(), jpeg, f"\r\n--{_BOUNDARY}--\r\n".encode()])


@contextmanager
def start_service(spec: ServiceSpec, jpegs: Sequence[bytes]) -> Iterator[Service]:
    """Yield the service once it has answered a request."""
    with socket.create_server((LOOPBACK_HOST, 0)) as probe:
        port = probe.getsockname()[1]
    command = [*spec.command, "--host", LOOPBACK_HOST, "--port", str(port)]
    with tempfile.TemporaryFile("w+") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            bodies = [encode_form(jpeg, spec.form_fields) for jpeg in jpegs]
            service = Service(spec, port, psutil.Process(process.pid), bodies)
            if not _wait_until_ready(service, process):
                log.seek(0)
                raise BackendError(f"{spec.name} did not start. Its output was:\n{log.read()}")
            yield service
        finally:
            process.terminate()


def _wait_until_ready(service: Service, process: subprocess.Popen[bytes]) -> bool:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(ConnectionError):
            measure_load(service, client_count=1, request_count=1)
            return True
        time.sleep(0.1)
    return False


def measure_load(service: Service, client_count: int, request_count: int) -> Measurement:
    """Each client has one keep-alive connection, and sends its next request when it has the previous response."""
    request_indices = itertools.count()

    def run_client(_: int) -> list[float]:
        latencies = []
        with closing(http.client.HTTPConnection(LOOPBACK_HOST, service.port, timeout=TIMEOUT_SECONDS)) as connection:
            while (index := next(request_indices)) < request_count:
                request_time = time.perf_counter()
                _request_mask(connection, service.spec, service.bodies[index % len(service.bodies)])
                latencies.append(time.perf_counter() - request_time)
        return latencies

    start_cpu_seconds = service.get_cpu_seconds()
    start_time = time.perf_counter()
    with ThreadPoolExecutor(client_count) as executor:
        latencies = list(itertools.chain.from_iterable(executor.map(run_client, range(client_count))))
    elapsed_seconds = time.perf_counter() - start_time
    cpu_seconds = service.get_cpu_seconds() - start_cpu_seconds
    return Measurement(request_count / elapsed_seconds, statistics.median(latencies), cpu_seconds / request_count)


def _request_mask(connection: http.client.HTTPConnection, spec: ServiceSpec, body: bytes) -> None:
    headers = {"Content-Type": f"multipart/form-data; boundary={_BOUNDARY}"}
    if token := read_environment_token():
        headers["Authorization"] = f"Bearer {token}"
    connection.request("POST", spec.path, body, headers)
    response = connection.getresponse()
    content = response.read()
    if response.status != HTTPStatus.OK:
        raise BackendError(f"{spec.name} answered {response.status}: {content[:500].decode(errors='replace')}")
    with Image.open(io.BytesIO(content)) as mask:  # parses only the header
        if (mask.format, mask.mode, mask.size) != ("PNG", "L", IMAGE_SIZE):
            raise BackendError(f"{spec.name} answered {mask}, which is not a grayscale PNG of {IMAGE_SIZE}.")


def compare_services(services: Sequence[Service], client_count: int, seconds: float, round_count: int) -> None:
    """Print a table row for each service. Their rounds alternate, so that other load affects them alike."""
    warm_ups = [measure_load(service, client_count, 3 * client_count) for service in services]
    request_counts = [max(2 * client_count, round(warm_up.requests_per_second * seconds)) for warm_up in warm_ups]
    rounds = [
        [measure_load(service, client_count, count) for service, count in zip(services, request_counts, strict=True)]
        for _ in range(round_count)
    ]
    for service, measurements in zip(services, zip(*rounds, strict=True), strict=True):
        rates = [measurement.requests_per_second for measurement in measurements]
        latency_seconds = statistics.median(measurement.median_latency_seconds for measurement in measurements)
        cpu_seconds = statistics.median(measurement.cpu_seconds_per_request for measurement in measurements)
        print(
            f"| {service.spec.name} | {client_count} | {statistics.median(rates):.1f} "
            f"({min(rates):.1f} to {max(rates):.1f}) | {latency_seconds * 1000:.0f} | {cpu_seconds * 1000:.1f} "
            f"| {service.get_resident_megabytes():.0f} |",
            flush=True,
        )


def sample_memory(service: Service, client_count: int, request_count: int) -> Iterator[float]:
    """Yield the resident memory, in MB, after each of MEMORY_SAMPLE_COUNT equal parts of the requests."""
    for _ in range(MEMORY_SAMPLE_COUNT):
        measure_load(service, client_count, max(1, request_count // MEMORY_SAMPLE_COUNT))
        yield service.get_resident_megabytes()


def _parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.service_throughput", description=__doc__)
    parse_count = make_positive_parser(int)
    parser.add_argument("--rembg", default=shutil.which("rembg"), help="its executable; default: the one on PATH")
    parser.add_argument("--clients", type=parse_count, nargs="+", default=[1, 8], help="default: %(default)s")
    parser.add_argument("--seconds", type=make_positive_parser(float), default=5, help="of a round; default: 5")
    parser.add_argument("--rounds", type=parse_count, default=5, help="default: %(default)s")
    parser.add_argument("--memory-requests", type=parse_count, default=10_000, help="default: %(default)s")
    parser.add_argument("serve_arguments", nargs="*", help="for edge-saliency serve, after --")
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> None:
    arguments = _parse_arguments(argv)
    serve_command = [sys.executable, "-c", _RUN_CLI, "serve", *arguments.serve_arguments]
    specs = [ServiceSpec("edge-saliency serve", serve_command, "/v1/render", {"view": "mask"})]
    if arguments.rembg:
        rembg_command = [arguments.rembg, "s", "--no-ui", "--log_level", "warning"]
        specs.append(ServiceSpec("rembg s, u2netp", rembg_command, "/api/remove", {"model": "u2netp", "om": "true"}))
    else:
        print("rembg is not on PATH, so it is not measured. Pass its executable as --rembg.", file=sys.stderr)
    jpegs = create_jpegs()
    with ExitStack() as exit_stack:
        services = [exit_stack.enter_context(start_service(spec, jpegs)) for spec in specs]
        print("| Service | Clients | Requests/s (range) | Median latency, ms | CPU per request, ms | Memory, MB |")
        print("|---|---|---|---|---|---|")
        for client_count in arguments.clients:
            compare_services(services, client_count, arguments.seconds, arguments.rounds)
        samples = sample_memory(services[0], max(arguments.clients), arguments.memory_requests)
        sample_list = ", ".join(f"{sample:.0f}" for sample in samples)
        print(f"\nResident memory over {arguments.memory_requests} further requests, MB: {sample_list}")


if __name__ == "__main__":
    try:
        main()
    except (SaliencyError, OSError) as error:
        sys.exit(str(error))
