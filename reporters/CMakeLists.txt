collbench_part(reporters . acceptance json readers writers
  PUBLIC collbench_results PRIVATE collbench_analysis collbench_inventory)
