if(NOT COLLBENCH_NCCL)
  return()
endif()

# Only the headers are needed: the driver is loaded at run time.
set(toolkit_hints ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT ENV CUDA_HOME ENV CUDA_PATH)
find_path(CUDA_INCLUDE_DIR cuda_runtime.h HINTS ${toolkit_hints} PATHS /usr/local/cuda /opt/cuda
          PATH_SUFFIXES include targets/x86_64-linux/include targets/sbsa-linux/include
                        nvidia/cu13/include)
if(NOT CUDA_INCLUDE_DIR)
  message(STATUS "No NCCL backend: set CUDA_HOME to find cuda_runtime.h")
  return()
endif()

collbench_part(cuda . PUBLIC collbench_devices)
target_include_directories(collbench_cuda SYSTEM PUBLIC ${CUDA_INCLUDE_DIR})
