#pragma once

#include <mpi.h>

#include <array>
#include <string_view>

#include "collectives/core/data_type.hpp"

namespace collbench {

[[noreturn]] void throw_mpi_error(int code, std::string_view call);

inline void check(int code, std::string_view call) {
  if (code != MPI_SUCCESS) throw_mpi_error(code, call);
}

/// MPI's names for our types and ops, with our own for the 16-bit floats that it lacks.
class MpiNames {
 public:
  MpiNames();
  /// Before MPI_Finalize, where MPICH would warn of a leaked type.
  void release();

  MPI_Datatype type(DataType type) const { return types_[static_cast<std::size_t>(type)]; }
  MPI_Op op(DataType type, ReduceOp op) const {
    return ops_[static_cast<std::size_t>(type)][static_cast<std::size_t>(op)];
  }

 private:
  std::array<MPI_Datatype, kDataTypes.size()> types_{};
  std::array<std::array<MPI_Op, kReduceOps.size()>, kDataTypes.size()> ops_{};
};

}  // namespace collbench
