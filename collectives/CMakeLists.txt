collbench_part(core core
  PUBLIC formatting Threads::Threads nlohmann_json::nlohmann_json PRIVATE ${CMAKE_DL_LIBS})
target_link_libraries(collbench_core PRIVATE Iconv::Iconv)
set_source_files_properties(core/version.cpp PROPERTIES
  COMPILE_DEFINITIONS COLLBENCH_VERSION="${PROJECT_VERSION}")
collbench_part(results results PUBLIC collbench_core)
collbench_part(analysis analysis/sweeps analysis/history analysis/tuning analysis/hangs
  PUBLIC collbench_results)
collbench_part(inventory inventory PUBLIC collbench_results PRIVATE collbench_analysis)

collbench_part(devices devices devices/cpu PUBLIC collbench_core)
add_subdirectory(devices/cuda)

collbench_part(backends backends backends/cpu PUBLIC collbench_devices)
add_subdirectory(backends/mpi)
add_subdirectory(backends/gloo)
add_subdirectory(backends/nccl)
collbench_part(registry backends/registry PUBLIC collbench_backends)
foreach(backend mpi gloo nccl)
  if(TARGET collbench_${backend})
    target_link_libraries(collbench_registry PRIVATE collbench_${backend})
    target_compile_definitions(collbench_registry PRIVATE COLLBENCH_HAS_${backend})
  endif()
endforeach()

collbench_part(reference reference PUBLIC collbench_results)
collbench_part(workloads workloads workloads/primitives workloads/training workloads/plan
  PUBLIC collbench_reference collbench_backends)
# These files follow one pattern, and use the same file-local names.
file(GLOB collective_sources workloads/primitives/*.cpp workloads/training/*.cpp)
set_source_files_properties(${collective_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
collbench_part(replay workloads/replay PUBLIC collbench_workloads collbench_analysis)
collbench_part(control control PUBLIC collbench_results PRIVATE collbench_analysis asio ZLIB::ZLIB)
collbench_part(launch launch PUBLIC collbench_control collbench_registry PRIVATE collbench_inventory asio)
collbench_part(measure measure PUBLIC collbench_workloads collbench_control)
collbench_part(job job
  PUBLIC collbench_analysis collbench_inventory collbench_launch collbench_measure collbench_replay)

collbench_part(health health PUBLIC collbench_job)
collbench_part(blame diagnose/blame diagnose/topology PUBLIC collbench_results)
collbench_part(diagnose diagnose diagnose/plan diagnose/probe PUBLIC collbench_blame collbench_job)

# These loops are only fast when vectorised, whatever the build type.
foreach(part reference backends)
  target_compile_options(collbench_${part} PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O3 -fno-trapping-math>)
endforeach()
