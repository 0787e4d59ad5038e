# One image for the head and for CPU and GPU workers. torch brings its own CUDA libraries, and the
# host its driver. From the repository's root:
#
#   docker build --file cluster/Dockerfile --tag cingulum:0.1.0 .
FROM python:3.11-slim

COPY pyproject.toml constraints.txt README.md LICENSE /src/
COPY platform /src/platform
COPY jobs /src/jobs
COPY configs /src/configs
COPY cluster/install.sh cluster/drain-node.sh /src/cluster/
RUN bash /src/cluster/install.sh && useradd --create-home --uid 1000 ray

# Ray fails a job whose first node takes over 15 minutes to come. Spot nodes can take hours.
ENV RAY_JOB_START_TIMEOUT_SECONDS=86400 \
    RAY_USAGE_STATS_ENABLED=0 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64

USER 1000
WORKDIR /home/ray
CMD ["cingulum", "--help"]
