#include "collectives/devices/cuda/staging.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <optional>
#include <thread>

namespace collbench {
namespace {

constexpr std::size_t kPieceBytes = kMiB;  // fits a core's cache, and still fills the bus
constexpr std::size_t kMostThreads = 16;

}  // namespace

/// Hands out the pieces of a range, each to one thread.
class Staging::Pieces {
 public:
  struct Piece {
    std::size_t offset;
    std::size_t bytes;
  };

  explicit Pieces(std::size_t bytes) : bytes_(bytes) {}

  std::size_t count() const { return (bytes_ + kPieceBytes - 1) / kPieceBytes; }

  std::optional<Piece> take() {
    const std::size_t offset = next_.fetch_add(kPieceBytes);
    if (offset >= bytes_) return std::nullopt;
    return Piece{offset, std::min(kPieceBytes, bytes_ - offset)};
  }

 private:
  std::size_t bytes_;
  std::atomic<std::size_t> next_ = 0;
};

Staging::Staging(CudaContext& context, std::size_t threads) : context_(context) {
  context.cuda.check(context.cuda.allocate_pinned(&pinned_, threads * 2 * kPieceBytes, 0),
                     "pin host memory");
  workers_.reserve(threads);
  for (std::size_t worker = 0; worker < threads; ++worker) {
    std::byte* first = static_cast<std::byte*>(pinned_) + worker * 2 * kPieceBytes;
    workers_.push_back({context.new_stream(), {first, first + kPieceBytes}});
  }
}

void Staging::free() {
  const CudaApi& cuda = context_.cuda;
  for (const Worker& worker : workers_) {
    cuda.check(cuda.destroy_stream(worker.stream), "destroy a stream");
  }
  cuda.check(cuda.free_pinned(pinned_), "free pinned memory");
}

// A worker's stream holds only copies, so unlike the main stream it never waits for a peer.
void Staging::drain(const Worker& worker) const {
  context_.cuda.check(context_.cuda.drain_stream(worker.stream), "copy between host and GPU");
}

void Staging::on_workers(std::size_t bytes,
                         const std::function<void(const Worker&, Pieces&)>& work) {
  Pieces pieces(bytes);
  const auto run = [&](const Worker& worker) {
    context_.attach();
    try {
      work(worker, pieces);
    } catch (...) {
      context_.cuda.drain_stream(worker.stream);  // the caller is about to free the buffer
      throw;
    }
  };
  std::vector<std::future<void>> others;
  for (std::size_t worker = 1; worker < std::min(workers_.size(), pieces.count()); ++worker) {
    others.push_back(std::async(std::launch::async, run, std::cref(workers_[worker])));
  }
  run(workers_.front());
  for (auto& other : others) other.get();
}

void Staging::write(std::byte* target, std::size_t bytes, const Queue::Producer& produce) {
  const CudaApi& cuda = context_.cuda;
  on_workers(bytes, [&](const Worker& worker, Pieces& pieces) {
    for (std::size_t turn = 0; const auto piece = pieces.take(); ++turn) {
      std::byte* slot = worker.slots[turn % 2];
      produce(piece->offset, {slot, piece->bytes});
      drain(worker);
      cuda.check(cuda.copy_to_device(device_address(target + piece->offset), slot, piece->bytes,
                                     worker.stream),
                 "copy to the GPU");
    }
    drain(worker);
  });
}

void Staging::read(const std::byte* source, std::size_t bytes, const Queue::Consumer& consume) {
  const CudaApi& cuda = context_.cuda;
  on_workers(bytes, [&](const Worker& worker, Pieces& pieces) {
    const auto fetch_into = [&](std::byte* slot) {
      const auto piece = pieces.take();
      if (!piece) return piece;
      cuda.check(cuda.copy_to_host(slot, device_address(source + piece->offset), piece->bytes,
                                   worker.stream),
                 "copy from the GPU");
      return piece;
    };
    auto piece = fetch_into(worker.slots[0]);
    for (std::size_t turn = 0; piece; ++turn) {
      drain(worker);
      const auto next = fetch_into(worker.slots[(turn + 1) % 2]);
      consume(piece->offset, {worker.slots[turn % 2], piece->bytes});
      piece = next;
    }
  });
}

std::size_t staging_threads(int ranks_on_host) {
  std::size_t threads =
      std::thread::hardware_concurrency() / static_cast<unsigned>(std::max(ranks_on_host, 1));
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    threads = std::min(threads, static_cast<std::size_t>(CPU_COUNT(&allowed)));
  }
  return std::clamp<std::size_t>(threads, 1, kMostThreads);
}

}  // namespace collbench
