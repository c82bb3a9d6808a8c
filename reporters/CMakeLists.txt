collbench_part(reporters . json readers readers/topology writers PUBLIC collbench_results)
