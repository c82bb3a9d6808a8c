#include "engine.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <tuple>

namespace faults {
namespace {

std::size_t setting(const char* variable, std::size_t otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::stoull(text) : otherwise;
}

int victim() { return static_cast<int>(setting("FAULT_RANK", 1)); }

std::size_t total_bytes(const std::vector<Block>& blocks) {
  std::size_t total = 0;
  for (const Block& block : blocks) total += block.bytes;
  return total;
}

void round_to_ten_bits(Bytes& floats) {
  for (std::size_t offset = 0; offset + sizeof(float) <= floats.size(); offset += sizeof(float)) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, &floats[offset], sizeof bits);
    bits = (bits + (1U << 12)) & ~((1U << 13) - 1);
    std::memcpy(&floats[offset], &bits, sizeof bits);
  }
}

}  // namespace

/// What each fault does before the real call and after it. Elements are little-endian.
struct Tampering {
  Injection& injection;
  const Call& call = injection.call_;

  template <class Change>
  void change(const Block& block, const Change& edit) const {
    Bytes bytes = call.read(block);
    edit(bytes);
    call.write(block.start, bytes);
  }

  /// The output that a receiver's fault hits: the largest that the call has to write. Of equal
  /// blocks it is the last rank's, which a padded gather has not padded.
  std::size_t target_index() const {
    const auto weight = [&](const Block& out) {
      const bool is_input = std::ranges::count(call.inputs, out.start, &Block::start) > 0;
      return std::tuple(!is_input, out.bytes, out.source);
    };
    return static_cast<std::size_t>(std::ranges::max_element(call.outputs, {}, weight) -
                                    call.outputs.begin());
  }
  const Block& target() const { return call.outputs[target_index()]; }

  /// An eighth of a buffer in whole elements, and at least one. Faults lie near the end, so that
  /// they reach the last rank when a reduce_scatter is made of an all_reduce.
  std::size_t chunk_of(const Bytes& bytes) const {
    return std::max<std::size_t>(bytes.size() / call.element_bytes / 8, 1) * call.element_bytes;
  }
  std::byte* last_chunk(Bytes& bytes) const { return &bytes[bytes.size() - chunk_of(bytes)]; }

  void flip_bit(const Block& block) const {
    change(block, [&](Bytes& bytes) { *last_chunk(bytes) ^= std::byte{1}; });
  }

  void flip_output_bit() const { flip_bit(target()); }

  void write_nan() const {
    change(target(), [&](Bytes& bytes) {
      std::byte* element = last_chunk(bytes);
      std::fill_n(element, call.element_bytes, std::byte{0xFF});
      element[call.element_bytes - 1] = std::byte{0x7F};
    });
  }

  void leave_tail_unwritten() const {
    const Bytes& before = injection.outputs_before_[target_index()];
    const std::size_t tail = std::min(before.size(), std::max<std::size_t>(8, call.element_bytes));
    call.write(target().start + before.size() - tail,
               {before.end() - static_cast<std::ptrdiff_t>(tail), before.end()});
  }

  void leave_unwritten() const { write_all(call.outputs, injection.outputs_before_); }

  /// Every call gets the result of the first one of its shape.
  void repeat_first_result() const {
    static std::map<std::vector<std::size_t>, std::vector<Bytes>> first_results;
    std::vector<std::size_t> shape{injection.function_, call.element_bytes,
                                   total_bytes(call.inputs)};
    for (const Block& out : call.outputs) {
      shape.insert(shape.end(), {out.bytes, static_cast<std::size_t>(out.source)});
    }
    write_all(call.outputs, first_results.try_emplace(shape, read_all(call.outputs)).first->second);
  }

  void swap_chunks() const {
    change(target(), [&](Bytes& bytes) {
      std::byte* last = last_chunk(bytes);
      if (last != bytes.data()) std::swap_ranges(last - chunk_of(bytes), last, last);
    });
  }

  void write_past_end() const {
    const Block& last = std::ranges::max(call.outputs, {}, &Block::start);
    call.write(last.start + last.bytes, {std::byte{0x11}});
  }

  void damage_input() const {
    if (!call.inputs.empty()) flip_bit(std::ranges::max(call.inputs, {}, &Block::bytes));
  }

  // A reduction's inputs are changed for the call alone; a copy's outputs are changed after it.

  bool reduces() const { return call.kind == Call::Kind::reduction; }

  void zero_contribution() const {
    if (!reduces() || call.rank != victim()) return;
    call.write(call.inputs[0].start, Bytes(call.inputs[0].bytes));
  }

  void drop_block() const {
    if (reduces()) return restore_inputs();
    for (std::size_t i = 0; i < call.outputs.size(); ++i) {
      const Block& out = call.outputs[i];
      if (out.source == victim()) call.write(out.start, injection.outputs_before_[i]);
    }
  }

  int donor() const { return (victim() + 1) % call.size; }

  void borrow_contribution() const {
    if (!reduces()) return;
    call.broadcast(call.inputs[0], donor());
    if (call.rank != victim()) write_all(call.inputs, injection.inputs_before_);
  }

  void borrow_block() const {
    if (reduces()) return restore_inputs();
    const auto replaced = std::ranges::find(call.outputs, victim(), &Block::source);
    const auto borrowed = std::ranges::find(call.outputs, donor(), &Block::source);
    if (replaced == call.outputs.end() || borrowed == call.outputs.end()) return;
    call.write(replaced->start,
               call.read({borrowed->start, std::min(replaced->bytes, borrowed->bytes)}));
  }

  void round_inputs() const {
    if (reduces()) change(call.inputs[0], round_to_ten_bits);
  }

  void round_outputs() const {
    if (!reduces()) return;
    for (const Block& out : call.outputs) change(out, round_to_ten_bits);
    restore_inputs();
  }

  void garble_block() const {
    for (const Block& out : call.outputs) {
      if (out.source == victim()) call.write(out.start, Bytes(out.bytes, std::byte{0x7E}));
    }
  }

  void skip() const { injection.skips_ = true; }

  void delay() const { usleep(50'000); }
  void stall() const {
    while (true) pause();
  }
  void stop() const { std::raise(SIGSTOP); }
  void die() const { std::raise(SIGKILL); }

  /// In place, the outputs lie within the inputs, and are kept.
  void restore_inputs() const {
    const std::vector<Bytes> results = read_all(call.outputs);
    write_all(call.inputs, injection.inputs_before_);
    write_all(call.outputs, results);
  }

  std::vector<Bytes> read_all(const std::vector<Block>& blocks) const {
    std::vector<Bytes> contents(blocks.size());
    std::ranges::transform(blocks, contents.begin(), call.read);
    return contents;
  }

  void write_all(const std::vector<Block>& blocks, const std::vector<Bytes>& contents) const {
    for (std::size_t i = 0; i < blocks.size(); ++i) call.write(blocks[i].start, contents[i]);
  }
};

struct Fault {
  enum class Scope : std::uint8_t { receiver, one_rank, everyone, lengths, barriers };

  std::string_view name;
  Scope scope;
  void (Tampering::*before)() const;
  void (Tampering::*after)() const;

  bool applies_to(const Call& call) const {
    if (scope != Scope::receiver && scope != Scope::one_rank) return true;
    return call.rank == victim() && (scope == Scope::one_rank || !call.outputs.empty());
  }
};

namespace {

using enum Fault::Scope;

constexpr std::array<Fault, 17> kFaults{{
    {"flipped_bit", receiver, nullptr, &Tampering::flip_output_bit},
    {"nan", receiver, nullptr, &Tampering::write_nan},
    {"unwritten_tail", receiver, nullptr, &Tampering::leave_tail_unwritten},
    {"unwritten_buffer", receiver, nullptr, &Tampering::leave_unwritten},
    {"stale_result", receiver, nullptr, &Tampering::repeat_first_result},
    {"swapped_chunks", receiver, nullptr, &Tampering::swap_chunks},
    {"write_past_end", receiver, nullptr, &Tampering::write_past_end},
    {"damaged_input", one_rank, nullptr, &Tampering::damage_input},
    {"dropped_rank", everyone, &Tampering::zero_contribution, &Tampering::drop_block},
    {"substituted_rank", everyone, &Tampering::borrow_contribution, &Tampering::borrow_block},
    {"low_precision", everyone, &Tampering::round_inputs, &Tampering::round_outputs},
    {"garbage_length", lengths, nullptr, &Tampering::garble_block},
    {"early_barrier", barriers, &Tampering::skip, nullptr},
    {"delay", one_rank, &Tampering::delay, nullptr},
    {"stall", one_rank, &Tampering::stall, nullptr},
    {"stop", one_rank, &Tampering::stop, nullptr},
    {"die", one_rank, &Tampering::die, nullptr},
}};

const Fault* chosen_fault() {
  const char* name = std::getenv("FAULT");
  if (name == nullptr) return nullptr;
  const auto* fault = std::ranges::find(kFaults, std::string_view(name), &Fault::name);
  if (fault != kFaults.end()) return fault;
  std::fprintf(stderr, "FAULT=%s names no fault\n", name);
  std::abort();
}

bool is_other_process() {
  const std::size_t own = setting(
      "COLLBENCH_LOCAL_RANK", setting("OMPI_COMM_WORLD_LOCAL_RANK", setting("MPI_LOCALRANKID", 0)));
  return own != setting("FAULT_PROCESS", own);
}

bool matches_call(const Fault& fault, const Call& call) {
  if (is_other_process()) return false;
  const bool is_barrier = call.kind == Call::Kind::barrier;
  const bool has_lengths = call.kind == Call::Kind::copy && call.element_bytes == 8;
  const std::size_t bytes = std::max(total_bytes(call.inputs), total_bytes(call.outputs));
  return is_barrier == (fault.scope == barriers) && has_lengths == (fault.scope == lengths) &&
         bytes >= setting("FAULT_MIN_BYTES", 0) && bytes <= setting("FAULT_MAX_BYTES", SIZE_MAX);
}

bool next_is_due() {
  static std::size_t calls = 0;
  const std::size_t skipped = setting("FAULT_AFTER", 0);
  ++calls;
  return calls > skipped && calls <= setting("FAULT_UNTIL", SIZE_MAX) &&
         (calls - skipped) % setting("FAULT_EVERY", 1) == 0;
}

}  // namespace

std::vector<Block> blocks_by_rank(const void* start, std::size_t bytes_each, int ranks) {
  std::vector<Block> blocks;
  const auto* next = static_cast<const std::byte*>(start);
  for (int rank = 0; rank < ranks; ++rank, next += bytes_each) {
    blocks.emplace_back(next, bytes_each, rank);
  }
  return blocks;
}

Bytes read_host(const Block& block) { return {block.start, block.start + block.bytes}; }
void write_host(std::byte* target, const Bytes& bytes) { std::ranges::copy(bytes, target); }

Injection::Injection(Call call, std::size_t function)
    : call_(std::move(call)), function_(function) {
  const auto is_empty = [](const Block& block) { return block.bytes == 0; };
  std::erase_if(call_.inputs, is_empty);
  std::erase_if(call_.outputs, is_empty);
  const Fault* fault = chosen_fault();
  if (fault == nullptr || !matches_call(*fault, call_) || !fault->applies_to(call_)) return;
  if (!next_is_due()) return;

  fault_ = fault;
  const Tampering tampering{*this};
  if (fault->after != nullptr) {
    inputs_before_ = tampering.read_all(call_.inputs);
    outputs_before_ = tampering.read_all(call_.outputs);
  }
  if (fault->before != nullptr) (tampering.*fault->before)();
}

void Injection::finish() {
  if (fault_ != nullptr && fault_->after != nullptr) (Tampering{*this}.*fault_->after)();
}

}  // namespace faults
