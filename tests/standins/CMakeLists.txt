# Stand-ins for libcuda.so.1, libnccl.so.2 and libnvidia-ml.so.1, found through LD_LIBRARY_PATH.
# Never installed.
foreach(library IN ITEMS cuda nccl nvml)
  file(GLOB sources CONFIGURE_DEPENDS ${library}/*.cpp)
  add_library(standin_${library} SHARED ${sources})
  target_include_directories(standin_${library} PUBLIC .)
  target_link_libraries(standin_${library} PUBLIC nccl_headers Threads::Threads)
  collbench_warnings(standin_${library})
endforeach()
set_target_properties(standin_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
set_target_properties(standin_nccl PROPERTIES OUTPUT_NAME nccl SOVERSION 2)
target_link_libraries(standin_nccl PUBLIC standin_cuda)
set_target_properties(standin_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1)
target_link_libraries(standin_nvml PUBLIC standin_cuda)
target_include_directories(standin_nvml PRIVATE ${PROJECT_BINARY_DIR}/include/inventory)
# Their calls to themselves must not reach a library that wraps them.
target_link_options(standin_nccl PRIVATE LINKER:-Bsymbolic-functions)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(standin_tests ${sources})
target_include_directories(standin_tests PRIVATE ..)
target_link_libraries(standin_tests PRIVATE
  standin_nccl collbench_nccl collbench_cuda collbench_inventory GTest::gmock GTest::gtest_main)
find_path(NVML_INCLUDE_DIR nvml.h HINTS ${NVML_ROOT} ENV NVML_ROOT ${CUDA_INCLUDE_DIR}
          PATH_SUFFIXES include targets/x86_64-linux/include targets/sbsa-linux/include)
if(NVML_INCLUDE_DIR)
  target_include_directories(standin_tests SYSTEM PRIVATE ${NVML_INCLUDE_DIR})
endif()
collbench_warnings(standin_tests)
add_test(NAME unit/standins COMMAND standin_tests)
# A GPU host's own variables would hide devices, or put its real libraries first.
set_tests_properties(unit/standins PROPERTIES LABELS nccl TIMEOUT 120 ENVIRONMENT_MODIFICATION
  "CUDA_VISIBLE_DEVICES=unset:;LD_LIBRARY_PATH=path_list_prepend:${CMAKE_CURRENT_BINARY_DIR}")
