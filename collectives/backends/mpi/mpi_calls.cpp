#include "collectives/backends/mpi/mpi_calls.hpp"

#include "collectives/backends/cpu/arithmetic.hpp"
#include "collectives/backends/tuner.hpp"
#include "collectives/core/errors.hpp"

namespace collbench {
namespace {

using OpsByName = std::array<MPI_Op, kReduceOps.size()>;

template <DataType kType, ReduceOp kOp>
MPI_Op user_op() {
  MPI_User_function* const reduce = [](void* in, void* in_out, int* count, MPI_Datatype*) {
    combiner(kType, kOp)(in_out, in, in_out, static_cast<std::size_t>(*count));
  };
  MPI_Op op{};
  check(MPI_Op_create(reduce, /*commute=*/1, &op), "MPI_Op_create");
  return op;
}

template <DataType kType>
OpsByName user_ops() {
  MPI_Op sum = user_op<kType, ReduceOp::sum>();
  return {sum, sum, user_op<kType, ReduceOp::min>(), user_op<kType, ReduceOp::max>(),
          user_op<kType, ReduceOp::product>()};
}

}  // namespace

void throw_mpi_error(int code, std::string_view call) {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  // MPICH has no error class for this, and gives its text at the end of a stack of calls.
  constexpr std::string_view kMpichRefusal = "collective algorithm is not usable";
  if (std::string_view(text.data()).find(kMpichRefusal) != std::string_view::npos) {
    throw AlgorithmRefused("{} failed: the {} for these arguments", call, kMpichRefusal);
  }
  if (code == MPI_ERR_UNSUPPORTED_OPERATION) {
    throw AlgorithmRefused("{} failed: {}", call, text.data());
  }
  throw CommunicationError("{} failed: {}", call, text.data());
}

void MpiNames::release() { MPI_Type_free(&types_[static_cast<std::size_t>(DataType::float16)]); }

MpiNames::MpiNames() {
  MPI_Datatype half{};
  check(MPI_Type_contiguous(2, MPI_BYTE, &half), "MPI_Type_contiguous");
  check(MPI_Type_commit(&half), "MPI_Type_commit");
  // The fixed-width names, because Open MPI 4.1 orders MPI_UNSIGNED_LONG as if it were signed.
  types_ = {MPI_FLOAT,   half,         half,        MPI_DOUBLE,   MPI_INT8_T, MPI_UINT8_T,
            MPI_INT32_T, MPI_UINT32_T, MPI_INT64_T, MPI_UINT64_T, MPI_BYTE,   MPI_BYTE};
  ops_.fill({MPI_SUM, MPI_SUM, MPI_MIN, MPI_MAX, MPI_PROD});
  ops_[static_cast<std::size_t>(DataType::float16)] = user_ops<DataType::float16>();
  ops_[static_cast<std::size_t>(DataType::bfloat16)] = user_ops<DataType::bfloat16>();
}

}  // namespace collbench
