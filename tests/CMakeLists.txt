find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# One program per folder of unit/, linked with the part of the same name.
file(GLOB unit_folders CONFIGURE_DEPENDS LIST_DIRECTORIES true unit/*)
foreach(folder IN LISTS unit_folders)
  cmake_path(GET folder FILENAME part)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${part}_tests ${sources})
  target_link_libraries(${part}_tests PRIVATE
    collbench_${part} GTest::gmock GTest::gtest_main rapidcheck)
  # Optimising the tests' own code takes longer than running it.
  target_compile_options(${part}_tests PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Og>)
  target_include_directories(${part}_tests PRIVATE .)
  target_compile_definitions(${part}_tests PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
  collbench_warnings(${part}_tests)
  add_test(NAME unit/${part} COMMAND ${part}_tests)
  set_tests_properties(unit/${part} PROPERTIES LABELS unit ENVIRONMENT RC_PARAMS=seed=1)
endforeach()
target_link_libraries(job_tests PRIVATE collbench_reporters)
add_subdirectory(simulator)
target_link_libraries(diagnose_tests PRIVATE simulator)

if(TARGET collbench_nccl)
  add_subdirectory(standins)
endif()
add_subdirectory(faults)
add_subdirectory(workloads)

# Each folder of pytest files drives the built program. What runs on the NCCL stand-ins is a test of
# its own, under the label `nccl`.
find_program(TEST_PYTHON python3 HINTS /usr/bin REQUIRED DOC "A Python with pytest and jsonschema")

file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.py)
list(TRANSFORM suites REPLACE "/.*" "")
list(REMOVE_DUPLICATES suites)
function(add_suite name suite selection label)
  add_test(NAME ${name} COMMAND
    ${TEST_PYTHON} -B -m pytest -q -rs -m ${selection} ${CMAKE_CURRENT_SOURCE_DIR}/${suite})
  set_tests_properties(${name} PROPERTIES
    LABELS ${label} ENVIRONMENT COLLBENCH_BUILD=${PROJECT_BINARY_DIR} TIMEOUT 1800)
endfunction()

foreach(suite IN LISTS suites)
  if(NOT suite STREQUAL "standins")
    add_suite(${suite} ${suite} "not nccl" program)
  endif()
  if(TARGET collbench_nccl AND NOT suite MATCHES "^(docs|install|launch|postmortem)$")
    add_suite(${suite}/nccl ${suite} nccl nccl)
  endif()
endforeach()

# Only a wheel uses this file. Compiling it here puts it under the strict warnings and the lint.
if(TARGET collbench_gloo)
  add_library(gloo_loader OBJECT ${PROJECT_SOURCE_DIR}/collectives/backends/gloo/module/loader.cpp)
  target_link_libraries(gloo_loader PRIVATE collbench_gloo)
  collbench_warnings(gloo_loader)
endif()
