collbench_part(reporters . json readers readers/pytorch readers/topology writers PUBLIC collbench_results)
