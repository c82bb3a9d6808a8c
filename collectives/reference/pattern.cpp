#include "collectives/reference/pattern.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "collectives/core/vectorised.hpp"
#include "collectives/reference/patterns.hpp"

namespace collbench {
namespace {

struct alignas(64) Block {
  std::array<std::byte, Pattern::kBlockElements * sizeof(Bits)> bytes;
};

/// Calls `visit(block, bytes skipped in it, bytes done so far, bytes to take)` along a range.
template <class Visit>
void for_each_block(DataType type, std::uint64_t first_index, std::size_t bytes, Visit visit) {
  const std::size_t block_bytes = Pattern::kBlockElements * size_of(type);
  std::uint64_t block = first_index / Pattern::kBlockElements;
  std::size_t skipped = first_index % Pattern::kBlockElements * size_of(type);
  for (std::size_t done = 0; done < bytes; skipped = 0) {
    const std::size_t taken = std::min(block_bytes - skipped, bytes - done);
    visit(block++, skipped, done, taken);
    done += taken;
  }
}

/// Lets memory deliver the bytes while their expected values are computed.
void prefetch(std::span<const std::byte> bytes) {
  constexpr std::size_t kCacheLineBytes = 64;
  for (std::size_t at = 0; at < bytes.size(); at += kCacheLineBytes) __builtin_prefetch(&bytes[at]);
}

template <class Stored>
bool none_farther(const Stored* expected, const Stored* actual, std::size_t count, Stored ulps) {
  Stored farthest = 0;
  // Shifted by the tolerance, a difference in either direction is one unsigned comparison.
  for (std::size_t i = 0; i < count; ++i) {
    farthest = std::max(farthest, Stored(actual[i] - expected[i] + ulps));
  }
  return farthest <= 2 * ulps;
}

bool all_within(DataType type, std::span<const std::byte> expected,
                std::span<const std::byte> actual, Bits ulps) {
  if (ulps == 0) return std::memcmp(expected.data(), actual.data(), actual.size()) == 0;
  return with_unsigned_of(type, [&]<class Stored>(Stored) {
    bool within = false;
    run_vectorised([&] {
      within = none_farther(reinterpret_cast<const Stored*>(expected.data()),
                            reinterpret_cast<const Stored*>(actual.data()),
                            actual.size() / sizeof(Stored), Stored(ulps));
    });
    return within;
  });
}

}  // namespace

void merge(std::optional<Numerics>& total, const std::optional<Numerics>& part) {
  if (!part) return;
  if (!total) total.emplace();
  total->max_abs_error = std::max(total->max_abs_error, part->max_abs_error);
  total->max_rel_error = std::max(total->max_rel_error, part->max_rel_error);
  total->error_to_bound = std::max(total->error_to_bound, part->error_to_bound);
  total->positions += part->positions;
}

void Differences::merge(const Differences& other) {
  count += other.count;
  first = std::min(first, other.first);
  last = std::max(last, other.last);
  collbench::merge(numerics, other.numerics);
}

void Pattern::generate(int source, std::uint64_t first_index, std::span<std::byte> elements) const {
  const std::size_t block_bytes = kBlockElements * size_of(spec_.type);
  Block scratch;
  for_each_block(
      spec_.type, first_index, elements.size(),
      [&](std::uint64_t block, std::size_t skipped, std::size_t done, std::size_t taken) {
        if (taken == block_bytes) return generate_block(source, block, &elements[done]);
        generate_block(source, block, scratch.bytes.data());
        std::memcpy(&elements[done], &scratch.bytes[skipped], taken);
      });
}

Differences Pattern::compare(int source, std::uint64_t first_index,
                             std::span<const std::byte> actual) const {
  const DataType type = spec_.type;
  const Bits tolerance =
      source == kReduced && spec_.data == DataKind::exact ? Bits(tolerance_ulps().value_or(0)) : 0;
  Differences differences;
  Block expected;
  for_each_block(
      type, first_index, actual.size(),
      [&](std::uint64_t block, std::size_t skipped, std::size_t done, std::size_t taken) {
        const auto got = actual.subspan(done, taken);
        prefetch(got);
        generate_block(source, block, expected.bytes.data());
        const auto wanted = std::span(expected.bytes).subspan(skipped, taken);
        if (all_within(type, wanted, got, tolerance)) return;
        for (std::size_t i = 0; i < taken / size_of(type); ++i) {
          const Bits want = load(type, wanted, i);
          const Bits have = load(type, got, i);
          if (want == have || (source == kReduced && accepts(want, have))) continue;
          differences.add(first_index + done / size_of(type) + i);
        }
      });
  return differences;
}

bool Pattern::accepts(Bits expected, Bits actual) const {
  const DataType type = spec_.type;
  if (spec_.data != DataKind::exact && !std::isfinite(decode(type, expected))) {
    const bool both_nan = std::isnan(decode(type, expected)) && std::isnan(decode(type, actual));
    return expected == actual || (both_nan && actual != poison_bits(type));
  }
  // A switch that reduces may start from +0, so the sign of a sum of zeros is not defined.
  const bool adds = spec_.op == ReduceOp::sum || spec_.op == ReduceOp::mean;
  if (adds && decode(type, expected) == 0 && decode(type, actual) == 0) return true;
  return ulps_between(expected, actual) <= Bits(tolerance_ulps().value_or(0));
}

Value mean_factor(const PatternSpec& spec) {
  const double reciprocal = 1.0 / spec.ranks;
  if (spec.mean == MeanArithmetic::divide_sum || spec.type == DataType::float64) return reciprocal;
  return decode(spec.type, encode(spec.type, static_cast<float>(reciprocal)));
}

std::unique_ptr<Pattern> make_pattern(const PatternSpec& spec) {
  if (!spec.op) return make_copy_pattern(spec);
  const bool is_float = info(spec.type).is_float();
  if (spec.data == DataKind::edge) return make_edge_pattern(spec);
  if (spec.data == DataKind::random && is_float) return make_random_pattern(spec);
  if (spec.data == DataKind::non_finite && is_float) return make_non_finite_pattern(spec);
  return make_exact_pattern(spec);
}

}  // namespace collbench
