# collbench with NCCL, Open MPI, Gloo and the RDMA libraries. docs/install.md says how to use it.
#
#   podman build --tag collbench .

# Debian 12 or later.
ARG BASE=debian:12-slim

FROM $BASE AS build
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update && apt-get install --yes --no-install-recommends \
      ca-certificates cmake dpkg-dev file g++ git ninja-build python3-pip \
      libasio-dev libcli11-dev libfmt-dev libgloo-dev libopenmpi-dev nlohmann-json3-dev zlib1g-dev
# The CUDA headers, and the NCCL to test. A build for CUDA 12 runs on drivers for 12 and for 13.
ARG NCCL=nvidia-nccl-cu12==2.28.*
RUN pip install --no-cache-dir --target /opt/python "$NCCL" \
      'nvidia-cuda-cccl==13.0.*' 'nvidia-cuda-crt==13.0.*' 'nvidia-cuda-runtime==13.0.*'
COPY . /source
WORKDIR /source
RUN cmake -G Ninja --preset default -DCMAKE_PREFIX_PATH=/opt/python \
    && cmake --build build --parallel "$(nproc)" \
    && cpack --config build/CPackConfig.cmake -B /package

FROM $BASE
ARG DEBIAN_FRONTEND=noninteractive
COPY --from=build /package/*.deb /tmp/
# The image holds no SSH host key: each worker makes its own.
RUN apt-get update && apt-get install --yes --no-install-recommends \
      /tmp/collbench_*.deb ibverbs-providers openssh-client openssh-server \
    && rm -rf /tmp/*.deb /var/lib/apt/lists/* /etc/ssh/ssh_host_*
COPY --from=build /opt/python/nvidia/nccl/lib/libnccl.so.2 /usr/local/lib/
# The MPI Operator starts the ranks through SSH. It mounts the job's key in a folder that sshd
# would refuse as too open, and it cannot know the workers' host keys.
RUN ldconfig && mkdir -p /run/sshd \
    && echo 'StrictModes no' >/etc/ssh/sshd_config.d/collbench.conf \
    && printf 'StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nLogLevel ERROR\n' \
         >/etc/ssh/ssh_config.d/collbench.conf
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
CMD ["collbench", "run", "--preset", "smoke", "--format", "summary"]
