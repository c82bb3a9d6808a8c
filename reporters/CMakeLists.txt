collbench_part(reporters . acceptance json readers readers/pytorch readers/topology writers
  PUBLIC collbench_results PRIVATE collbench_analysis collbench_inventory)
