collbench_part(core core PUBLIC fmt::fmt Threads::Threads)
target_compile_definitions(collbench_core PRIVATE COLLBENCH_VERSION="${PROJECT_VERSION}")
collbench_part(results results PUBLIC collbench_core)
collbench_part(analysis analysis PUBLIC collbench_results)
