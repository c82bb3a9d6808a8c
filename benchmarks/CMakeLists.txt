# collbench_benchmark(NAME libraries...) builds NAME.cpp. scripts/bench runs them all.
function(collbench_benchmark name)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE ${ARGN})
  collbench_warnings(${name})
endfunction()
collbench_benchmark(read_logs collbench_reporters)

collbench_benchmark(diagnose_simulation collbench_verdict)
target_include_directories(diagnose_simulation PRIVATE ${PROJECT_SOURCE_DIR})
