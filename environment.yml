# Everything that the build needs, without root:
#   micromamba create -f environment.yml && micromamba activate collbench
name: collbench
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - sysroot_linux-64 2.28  # so that the program starts on RHEL 8
  - cmake
  - ninja
  - asio
  - cli11
  - fmt
  - nlohmann_json
  - zlib
  - openmpi >=5
  # The headers of the NCCL backend.
  - cuda-crt
  - cuda-cudart-dev
  - nccl
