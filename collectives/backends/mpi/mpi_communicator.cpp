#include "collectives/backends/mpi/mpi_communicator.hpp"

#include <cstring>
#include <vector>

#include "collectives/backends/cpu/arithmetic.hpp"
#include "collectives/backends/cpu/cpu_communicator.hpp"

namespace collbench {
namespace {

int narrow(std::size_t count) { return static_cast<int>(count); }

struct Blocks {
  std::vector<int> counts;
  std::vector<int> offsets;
};

/// Reuses `kept` unless a queued call still holds it, so that a blocking call allocates nothing.
std::shared_ptr<const Blocks> blocks_of(Communicator::Counts elements,
                                        std::shared_ptr<Blocks>& kept) {
  if (kept.use_count() != 1) kept = std::make_shared<Blocks>();
  kept->counts.clear();
  kept->offsets.clear();
  int offset = 0;
  for (const std::size_t count : elements) {
    kept->offsets.push_back(offset);
    offset += kept->counts.emplace_back(narrow(count));
  }
  return kept;
}

/// The two forms of an MPI function, which differ by a last argument for the request.
template <class Blocking, class NonBlocking>
struct Function {
  std::string_view name;
  Blocking blocking;
  NonBlocking non_blocking;
};

template <class Blocking, class NonBlocking>
Function(const char*, Blocking, NonBlocking) -> Function<Blocking, NonBlocking>;

constexpr auto kNothingAfter = [] {};

bool has_ended(MPI_Request& request, std::string_view name) {
  int done = 0;
  check(MPI_Test(&request, &done, MPI_STATUS_IGNORE), name);
  return done != 0;
}

class MpiCommunicator final : public CpuCommunicator {
 public:
  MpiCommunicator(MPI_Comm comm, const MpiNames& names, int rank, int size)
      : CpuCommunicator(rank, size), comm_(comm), names_(names) {}

  void all_reduce(Queue& queue, In in, Out out, std::size_t count, DataType type,
                  ReduceOp op) override {
    const auto finish = [=, this] { finish_reduction(out, count, type, op, size()); };
    call(queue, Function{"MPI_Allreduce", MPI_Allreduce, MPI_Iallreduce}, finish,
         unless(in == out, in), out, narrow(count), names_.type(type), names_.op(type, op));
  }

  void reduce(Queue& queue, In in, Out out, std::size_t count, DataType type, ReduceOp op,
              int root) override {
    const bool is_root = rank() == root;
    const auto finish = [=, this] {
      if (is_root) finish_reduction(out, count, type, op, size());
    };
    call(queue, Function{"MPI_Reduce", MPI_Reduce, MPI_Ireduce}, finish,
         unless(is_root && in == out, in), is_root ? out : nullptr, narrow(count),
         names_.type(type), names_.op(type, op), root);
  }

  void broadcast(Queue& queue, In in, Out out, std::size_t count, DataType type,
                 int root) override {
    call(queue, Function{"MPI_Bcast", MPI_Bcast, MPI_Ibcast}, kNothingAfter,
         rank() == root ? const_cast<Out>(in) : out, narrow(count), names_.type(type), root);
  }

  void reduce_scatter(Queue& queue, In in, Out out, std::size_t count, DataType type,
                      ReduceOp op) override {
    // In place, MPI leaves the result at the start of the buffer and not in this rank's block.
    const bool in_place = is_own_block(out, in, count, type);
    Out result = in_place ? const_cast<Out>(in) : out;
    const auto finish = [=, this] {
      if (result != out) std::memcpy(out, result, count * size_of(type));
      finish_reduction(out, count, type, op, size());
    };
    call(queue,
         Function{"MPI_Reduce_scatter_block", MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block},
         finish, unless(in_place, in), result, narrow(count), names_.type(type),
         names_.op(type, op));
  }

  void all_gather(Queue& queue, In in, Out out, std::size_t count, DataType type) override {
    call(queue, Function{"MPI_Allgather", MPI_Allgather, MPI_Iallgather}, kNothingAfter,
         unless(is_own_block(in, out, count, type), in), narrow(count), names_.type(type), out,
         narrow(count), names_.type(type));
  }

  void gather(Queue& queue, In in, Out out, std::size_t count, DataType type, int root) override {
    const bool in_place = rank() == root && is_own_block(in, out, count, type);
    call(queue, Function{"MPI_Gather", MPI_Gather, MPI_Igather}, kNothingAfter,
         unless(in_place, in), narrow(count), names_.type(type), out, narrow(count),
         names_.type(type), root);
  }

  void scatter(Queue& queue, In in, Out out, std::size_t count, DataType type, int root) override {
    const bool in_place = rank() == root && is_own_block(out, in, count, type);
    call(queue, Function{"MPI_Scatter", MPI_Scatter, MPI_Iscatter}, kNothingAfter, in,
         narrow(count), names_.type(type), in_place ? MPI_IN_PLACE : out, narrow(count),
         names_.type(type), root);
  }

  void all_to_all(Queue& queue, In in, Out out, std::size_t count, DataType type) override {
    call(queue, Function{"MPI_Alltoall", MPI_Alltoall, MPI_Ialltoall}, kNothingAfter, in,
         narrow(count), names_.type(type), out, narrow(count), names_.type(type));
  }

  // In the next two, the action after the call only keeps the counts alive until then.

  void all_gather_varlen(Queue& queue, In in, Out out, Counts counts, DataType type) override {
    const auto blocks = blocks_of(counts, received_);
    call(
        queue, Function{"MPI_Allgatherv", MPI_Allgatherv, MPI_Iallgatherv}, [blocks] {}, in,
        blocks->counts[static_cast<std::size_t>(rank())], names_.type(type), out,
        blocks->counts.data(), blocks->offsets.data(), names_.type(type));
  }

  void all_to_all_varlen(Queue& queue, In in, Counts sent, Out out, Counts received,
                         DataType type) override {
    const auto from = blocks_of(sent, sent_);
    const auto to = blocks_of(received, received_);
    call(
        queue, Function{"MPI_Alltoallv", MPI_Alltoallv, MPI_Ialltoallv}, [from, to] {}, in,
        from->counts.data(), from->offsets.data(), names_.type(type), out, to->counts.data(),
        to->offsets.data(), names_.type(type));
  }

  void send_recv(Queue& queue, In in, int to, Out out, int from, std::size_t count,
                 DataType type) override {
    MPI_Datatype element = names_.type(type);
    if (is_blocking(queue)) {
      return check(MPI_Sendrecv(in, narrow(count), element, to, kExchangeTag, out, narrow(count),
                                element, from, kExchangeTag, comm_, MPI_STATUS_IGNORE),
                   "MPI_Sendrecv");
    }
    enqueue(queue, [=, this] {
      MPI_Request received{};
      MPI_Request sent{};
      check(MPI_Irecv(out, narrow(count), element, from, kExchangeTag, comm_, &received),
            "MPI_Irecv");
      check(MPI_Isend(in, narrow(count), element, to, kExchangeTag, comm_, &sent), "MPI_Isend");
      return [=]() mutable {
        return has_ended(received, "MPI_Irecv") && has_ended(sent, "MPI_Isend");
      };
    });
  }

  void send(Queue& queue, In in, std::size_t count, DataType type, int to) override {
    call(queue, Function{"MPI_Send", MPI_Send, MPI_Isend}, kNothingAfter, in, narrow(count),
         names_.type(type), to, kOneWayTag);
  }

  void receive(Queue& queue, Out out, std::size_t count, DataType type, int from) override {
    const auto blocking = [](auto... arguments) {
      return MPI_Recv(arguments..., MPI_STATUS_IGNORE);
    };
    call(queue, Function{"MPI_Recv", blocking, MPI_Irecv}, kNothingAfter, out, narrow(count),
         names_.type(type), from, kOneWayTag);
  }

  void barrier(Queue& queue) override {
    call(queue, Function{"MPI_Barrier", MPI_Barrier, MPI_Ibarrier}, kNothingAfter);
  }

 private:
  static constexpr int kExchangeTag = 0;
  static constexpr int kOneWayTag = 1;

  static const void* unless(bool in_place, In in) { return in_place ? MPI_IN_PLACE : in; }

  template <class Forms, class After, class... Arguments>
  void call(Queue& queue, const Forms& function, const After& after, Arguments... arguments) {
    if (is_blocking(queue)) {
      check(function.blocking(arguments..., comm_), function.name);
      return after();
    }
    enqueue(queue, [=, this] {
      MPI_Request request{};
      check(function.non_blocking(arguments..., comm_, &request), function.name);
      return [request, after, name = function.name]() mutable {
        if (!has_ended(request, name)) return false;
        after();
        return true;
      };
    });
  }

  MPI_Comm comm_;
  const MpiNames& names_;
  std::shared_ptr<Blocks> sent_;
  std::shared_ptr<Blocks> received_;
};

}  // namespace

std::unique_ptr<Communicator> make_mpi_communicator(MPI_Comm comm, const MpiNames& names, int rank,
                                                    int size) {
  return std::make_unique<MpiCommunicator>(comm, names, rank, size);
}

}  // namespace collbench
