find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# One program per folder of unit/, linked with the part of the same name.
file(GLOB unit_folders CONFIGURE_DEPENDS LIST_DIRECTORIES true unit/*)
foreach(folder IN LISTS unit_folders)
  cmake_path(GET folder FILENAME part)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${part}_tests ${sources})
  target_link_libraries(${part}_tests PRIVATE
    collbench_${part} GTest::gmock GTest::gtest_main rapidcheck nlohmann_json::nlohmann_json)
  target_compile_definitions(${part}_tests PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
  collbench_warnings(${part}_tests)
  add_test(NAME unit/${part} COMMAND ${part}_tests)
  set_tests_properties(unit/${part} PROPERTIES LABELS unit ENVIRONMENT RC_PARAMS=seed=1)
endforeach()

if(TARGET collbench_nccl)
  add_subdirectory(standins)
endif()
add_subdirectory(faults)
