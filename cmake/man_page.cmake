# Has PROGRAM write collbench.1. The build goes on without the page if the program cannot run here,
# as on a login node that lacks a library of the compute nodes' MPI.
execute_process(COMMAND ${PROGRAM} __man OUTPUT_FILE collbench.1 RESULT_VARIABLE result)
if(NOT result EQUAL 0)
  file(REMOVE collbench.1)
  message(WARNING "There is no man page, because ${PROGRAM} did not run: ${result}")
endif()
