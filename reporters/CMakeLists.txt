collbench_part(reporters . json readers writers PUBLIC collbench_results)
