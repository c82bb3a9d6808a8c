// For LD_PRELOAD: makes MPI's all_reduce of 1 MiB three times as slow, by running it three times.

#include <mpi.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): each MPI has its own names
int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  int type_bytes = 0;
  PMPI_Type_size(type, &type_bytes);
  const bool is_slowed = in != MPI_IN_PLACE && count == (1 << 20) / type_bytes;
  int result = MPI_SUCCESS;
  for (int calls = is_slowed ? 3 : 1; calls > 0 && result == MPI_SUCCESS; --calls) {
    result = PMPI_Allreduce(in, out, count, type, op, comm);
  }
  return result;
}
