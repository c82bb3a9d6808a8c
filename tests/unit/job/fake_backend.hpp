#pragma once

#include <atomic>
#include <cstring>
#include <functional>
#include <list>
#include <stdexcept>

#include "collectives/backends/cpu/cpu_backend.hpp"
#include "collectives/backends/registry/registry.hpp"

namespace collbench {

/// Runs before each all_reduce, on the rank's thread, and may throw, block or change the input.
using BeforeCall = std::function<void(std::span<float> input)>;

/// Sums floats through the job's store, and has a barrier. It offers no other call.
class FakeCommunicator final : public Communicator {
 public:
  FakeCommunicator(Store& store, std::uint32_t id, int rank, int size, BeforeCall before_call)
      : store_(store), id_(id), rank_(rank), size_(size), before_call_(std::move(before_call)) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void all_reduce(Queue&, In in, Out out, std::size_t count, DataType, ReduceOp) override {
    std::vector<float> own(count);
    std::memcpy(own.data(), in, count * sizeof(float));
    if (before_call_) before_call_(own);
    std::vector<float> sum(count);
    for (const std::string& bytes :
         exchange({reinterpret_cast<char*>(own.data()), count * sizeof(float)})) {
      std::memcpy(own.data(), bytes.data(), bytes.size());
      for (std::size_t i = 0; i < count; ++i) sum[i] += own[i];
    }
    std::memcpy(out, sum.data(), count * sizeof(float));
  }

  void barrier(Queue&) override { exchange(""); }

  void reduce(Queue&, In, Out, std::size_t, DataType, ReduceOp, int) override { refuse(); }
  void broadcast(Queue&, In, Out, std::size_t, DataType, int) override { refuse(); }
  void reduce_scatter(Queue&, In, Out, std::size_t, DataType, ReduceOp) override { refuse(); }
  void all_gather(Queue&, In, Out, std::size_t, DataType) override { refuse(); }
  void gather(Queue&, In, Out, std::size_t, DataType, int) override { refuse(); }
  void scatter(Queue&, In, Out, std::size_t, DataType, int) override { refuse(); }
  void all_to_all(Queue&, In, Out, std::size_t, DataType) override { refuse(); }
  void all_gather_varlen(Queue&, In, Out, Counts, DataType) override { refuse(); }
  void all_to_all_varlen(Queue&, In, Counts, Out, Counts, DataType) override { refuse(); }
  void send_recv(Queue&, In, int, Out, int, std::size_t, DataType) override { refuse(); }
  void send(Queue&, In, std::size_t, DataType, int) override { refuse(); }
  void receive(Queue&, Out, std::size_t, DataType, int) override { refuse(); }

 private:
  static void refuse() { throw std::logic_error("a call was made that is not supported"); }

  std::vector<std::string> exchange(const std::string& own) {
    const auto key = [&, call = calls_++](int rank) {
      return fmt::format("{}/{}/{}", id_, call, rank);
    };
    store_.set(key(rank_), own);
    std::vector<std::string> all(static_cast<std::size_t>(size_));
    for (int rank = 0; std::string & bytes : all) {
      bytes = store_.get(key(rank++), Deadline::max()).value_or("");
    }
    return all;
  }

  Store& store_;
  std::uint32_t id_;
  int rank_;
  int size_;
  BeforeCall before_call_;
  int calls_ = 0;
};

/// How one rank's backend behaves, and what was done to it.
struct FakeLibrary {
  BeforeCall before_call;
  std::size_t memory_bytes = SIZE_MAX;
  std::optional<std::string> cannot_open;
  std::vector<std::size_t> arenas;
  bool finished = false;
  std::atomic<bool> aborted = false;

  /// That of the calling thread's rank.
  static FakeLibrary*& current() {
    thread_local FakeLibrary* library = nullptr;  // NOLINT(*-avoid-non-const-global-variables)
    return library;
  }
};

class FakeBackend final : public Backend {
 public:
  FakeBackend(Device& device, int rank, Store& store)
      : device_(device), rank_(rank), store_(store) {
    if (library_.cannot_open) throw EnvironmentError("{}", *library_.cannot_open);
  }

  std::byte* allocate_arena(std::size_t bytes) override {
    if (bytes > library_.memory_bytes) throw OutOfMemory("the fake memory is full");
    library_.arenas.push_back(bytes);
    return (arena_ = device_.allocate(bytes)).get();
  }

  Support support(const Request& request) const override {
    if (request.primitive == Primitive::all_reduce) return {};
    return {Support::Level::unsupported, "it only sums"};
  }

  Communicator& communicator(const std::vector<int>& ranks, std::uint32_t id) override {
    return communicators_.emplace_back(store_, id,
                                       int(std::ranges::find(ranks, rank_) - ranks.begin()),
                                       int(ranks.size()), library_.before_call);
  }

  std::unique_ptr<Link> link(int, std::uint32_t, Deadline) override { return nullptr; }
  void finish() override { library_.finished = true; }
  void abort() noexcept override { library_.aborted = true; }

 private:
  FakeLibrary& library_ = *FakeLibrary::current();
  Device& device_;
  int rank_;
  Store& store_;
  Buffer arena_;
  std::list<FakeCommunicator> communicators_;
};

inline constexpr BackendEntry kFakeBackend{
    .name = "fake",
    .capabilities = {.library_to_match = "fake"},
    .open_device = [](const BackendOptions&) -> std::unique_ptr<Device> {
      return std::make_unique<CpuDevice>();
    },
    .open = [](Device& device, const BackendOptions& options,
               Store& store) -> std::unique_ptr<Backend> {
      return std::make_unique<FakeBackend>(device, options.rank, store);
    }};

}  // namespace collbench
