collbench_part(reporters . json readers readers/pytorch writers PUBLIC collbench_results)
