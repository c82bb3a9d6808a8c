collbench_part(tool .
  PUBLIC collbench_analysis collbench_verdict collbench_reporters
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

add_executable(collbench main.cpp)
target_link_libraries(collbench PRIVATE collbench_tool)
set_target_properties(collbench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
collbench_warnings(collbench)
