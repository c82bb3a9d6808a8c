if(NOT COLLBENCH_MPI)
  return()
endif()
find_package(MPI COMPONENTS C)
if(NOT MPI_C_FOUND)
  return()
endif()

collbench_part(mpi . PUBLIC collbench_backends PRIVATE MPI::MPI_C)
target_compile_definitions(collbench_mpi PRIVATE
  OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX COLLBENCH_MPIEXEC="${MPIEXEC_EXECUTABLE}")
