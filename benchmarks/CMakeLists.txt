# collbench_benchmark(NAME libraries...) builds NAME.cpp.
function(collbench_benchmark name)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE ${ARGN})
  collbench_warnings(${name})
endfunction()
collbench_benchmark(read_logs collbench_reporters)
collbench_benchmark(large_report collbench_reporters)
target_include_directories(large_report PRIVATE ${PROJECT_SOURCE_DIR})

collbench_benchmark(diagnose_simulation simulator collbench_reporters)

collbench_benchmark(reference_speed collbench_measure)
collbench_benchmark(control_join collbench_control)
if(TARGET collbench_mpi)
  find_package(MPI REQUIRED COMPONENTS C)
  collbench_benchmark(bare_loop MPI::MPI_C)
  target_compile_definitions(bare_loop PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
endif()
