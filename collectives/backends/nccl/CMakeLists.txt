if(NOT TARGET collbench_cuda)
  return()
endif()

# Only the header is needed: NCCL is loaded at run time.
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${NCCL_ROOT} ENV NCCL_ROOT ENV NCCL_HOME ${CUDA_INCLUDE_DIR}
          PATH_SUFFIXES include nvidia/nccl/include)
if(NOT NCCL_INCLUDE_DIR)
  message(STATUS "No NCCL backend: set NCCL_HOME to find nccl.h")
  return()
endif()

add_library(nccl_headers INTERFACE)
target_include_directories(nccl_headers SYSTEM INTERFACE ${NCCL_INCLUDE_DIR} ${CUDA_INCLUDE_DIR})
collbench_part(nccl . PUBLIC collbench_backends PRIVATE nccl_headers collbench_cuda collbench_inventory)
