# Stand-ins for libcuda.so.1 and libnccl.so.2, found through LD_LIBRARY_PATH. Never installed.
foreach(library IN ITEMS cuda nccl)
  file(GLOB sources CONFIGURE_DEPENDS ${library}/*.cpp)
  add_library(standin_${library} SHARED ${sources})
  target_include_directories(standin_${library} PUBLIC .)
  target_link_libraries(standin_${library} PUBLIC nccl_headers Threads::Threads)
  collbench_warnings(standin_${library})
endforeach()
set_target_properties(standin_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
set_target_properties(standin_nccl PROPERTIES OUTPUT_NAME nccl SOVERSION 2)
target_link_libraries(standin_nccl PUBLIC standin_cuda)
# Their calls to themselves must not reach a library that wraps them.
target_link_options(standin_nccl PRIVATE LINKER:-Bsymbolic-functions)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(standin_tests ${sources})
target_include_directories(standin_tests PRIVATE ..)
target_link_libraries(standin_tests PRIVATE
  standin_nccl collbench_nccl collbench_cuda GTest::gmock GTest::gtest_main)
collbench_warnings(standin_tests)
add_test(NAME unit/standins COMMAND standin_tests)
# A GPU host's own variables would hide devices, or put its real libraries first.
set_tests_properties(unit/standins PROPERTIES LABELS nccl TIMEOUT 120 ENVIRONMENT_MODIFICATION
  "CUDA_VISIBLE_DEVICES=unset:;LD_LIBRARY_PATH=path_list_prepend:${CMAKE_CURRENT_BINARY_DIR}")
