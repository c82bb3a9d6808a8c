add_library(simulator STATIC
  diagnosis.cpp fabric.cpp fair_share.cpp faults.cpp random_faults.cpp routes.cpp score.cpp simulator.cpp)
target_link_libraries(simulator PUBLIC collbench_diagnose)
target_include_directories(simulator PUBLIC ${PROJECT_SOURCE_DIR})
collbench_warnings(simulator)

add_executable(simulator_tests simulator_test.cpp)
target_link_libraries(simulator_tests PRIVATE simulator GTest::gmock GTest::gtest_main)
collbench_warnings(simulator_tests)
add_test(NAME simulator COMMAND simulator_tests)
set_tests_properties(simulator PROPERTIES LABELS unit)
