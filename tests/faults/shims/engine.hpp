#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <typeinfo>
#include <vector>

/// Makes a library's calls go wrong, below the backends. These variables control it:
///
///   FAULT            what goes wrong: a name from the table in engine.cpp
///   FAULT_RANK       the victim's rank in its communicator (1)
///   FAULT_PROCESS    only the process of this local rank is hit, and not one of each group
///   FAULT_MIN_BYTES  calls with smaller buffers are left alone
///   FAULT_MAX_BYTES  and so are those with larger ones
///   FAULT_AFTER      how many of the other calls succeed first (0)
///   FAULT_EVERY      from then on, one call in how many goes wrong (1)
///   FAULT_UNTIL      calls after this many succeed again
///
/// A copy of 8-byte elements is taken for an exchange of lengths, which only garbage_length hits.
namespace faults {

using Bytes = std::vector<std::byte>;

constexpr int kReduced = -1;

struct Block {
  Block(const void* first, std::size_t size, int from = kReduced)
      : start(static_cast<std::byte*>(const_cast<void*>(first))), bytes(size), source(from) {}

  std::byte* start;
  std::size_t bytes;
  int source;  // for an output, the rank whose data it is
};

/// One block per rank, end to end.
std::vector<Block> blocks_by_rank(const void* start, std::size_t bytes_each, int ranks);

Bytes read_host(const Block& block);
void write_host(std::byte* target, const Bytes& bytes);

/// One rank's view of one call.
struct Call {
  enum class Kind : std::uint8_t { reduction, copy, barrier };

  Kind kind;
  int rank;
  int size;
  std::size_t element_bytes = 1;
  std::vector<Block> inputs;
  std::vector<Block> outputs;

  /// For a reduction: gives every rank the root's bytes of a block.
  std::function<void(const Block&, int root)> broadcast;
  std::function<Bytes(const Block&)> read = read_host;
  std::function<void(std::byte*, const Bytes&)> write = write_host;
};

struct Fault;

/// Made just before the real call, with `finish` called just after it.
class Injection {
 public:
  /// `function` tells one library function from another.
  explicit Injection(Call call, std::size_t function = 0);

  /// Whether the real call is to be left out.
  bool skips() const { return skips_; }
  bool goes_wrong() const { return fault_ != nullptr; }
  void finish();

 private:
  friend struct Tampering;

  Call call_;
  std::size_t function_;
  const Fault* fault_ = nullptr;  // null: this call is left alone
  bool skips_ = false;
  std::vector<Bytes> inputs_before_;
  std::vector<Bytes> outputs_before_;
};

/// Returns a value-initialised result, which means success, for a call that is left out.
template <class Real>
auto intercept(const Call& call, const Real& real) {
  Injection injection(call, typeid(Real).hash_code());
  const auto result = injection.skips() ? decltype(real()){} : real();
  injection.finish();
  return result;
}

}  // namespace faults
