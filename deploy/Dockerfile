# For an x86-64 host with an NVIDIA GPU and the NVIDIA Container Toolkit. Build it in the repository's root:
#   docker build -f deploy/Dockerfile -t edge-saliency .
# TensorRT and the CUDA runtime are wheels, and the toolkit mounts the driver, so the base image needs no CUDA.
FROM python:3.14-slim AS builder

# With a driver older than r580, pass --build-arg EXTRAS=tensorrt-cu12,serve.
ARG EXTRAS=tensorrt,serve
WORKDIR /source
COPY LICENSE README.md pyproject.toml setup.cfg ./
COPY benchmarks benchmarks
COPY calib calib
COPY convert convert
COPY edge edge
RUN python -m venv /opt/edge-saliency && /opt/edge-saliency/bin/pip install --no-cache-dir ".[${EXTRAS}]"

FROM python:3.14-slim

COPY --from=builder /opt/edge-saliency /opt/edge-saliency
# Any user may write to the volumes, so that `docker run --user` works.
RUN useradd --create-home --groups video edge-saliency && install -d -m 1777 /cache /data
# The video capability mounts the libraries of NVDEC and NVENC.
ENV PATH=/opt/edge-saliency/bin:$PATH \
    EDGE_SALIENCY_CACHE=/cache \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility,video
USER edge-saliency
WORKDIR /data
VOLUME /cache
ENTRYPOINT ["edge-saliency"]
CMD ["doctor"]
