if(NOT COLLBENCH_NCCL)
  return()
endif()

# Only headers are needed: both libraries are loaded at run time.
set(toolkit_hints ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT ENV CUDA_HOME ENV CUDA_PATH)
find_path(CUDA_INCLUDE_DIR cuda_runtime.h HINTS ${toolkit_hints} PATHS /usr/local/cuda /opt/cuda
          PATH_SUFFIXES include targets/x86_64-linux/include targets/sbsa-linux/include)
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${NCCL_ROOT} ENV NCCL_ROOT ENV NCCL_HOME ${CUDA_INCLUDE_DIR}
          PATH_SUFFIXES include)
if(NOT CUDA_INCLUDE_DIR OR NOT NCCL_INCLUDE_DIR)
  message(STATUS "No NCCL back end: set CUDA_HOME and NCCL_HOME to find cuda_runtime.h and nccl.h")
  return()
endif()

add_library(nccl_headers INTERFACE)
target_include_directories(nccl_headers SYSTEM INTERFACE ${NCCL_INCLUDE_DIR} ${CUDA_INCLUDE_DIR})
collbench_part(nccl . PUBLIC collbench_core PRIVATE nccl_headers ${CMAKE_DL_LIBS})
