#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "collectives/reference/pattern.hpp"

namespace collbench {

using Bytes = std::vector<std::byte>;

inline Bytes stream(const Pattern& pattern, int source, std::uint64_t first, std::size_t count) {
  Bytes elements(count * size_of(pattern.spec().type));
  pattern.generate(source, first, elements);
  return elements;
}

inline std::vector<int> all_ranks(int ranks) {
  std::vector<int> all(static_cast<std::size_t>(ranks));
  std::iota(all.begin(), all.end(), 0);
  return all;
}

/// What a library computes: the ranks one by one, rounded to the type after every step.
inline Bytes reduce_plainly(const Pattern& pattern, const std::vector<int>& order,
                            std::uint64_t first, std::size_t count) {
  const PatternSpec& spec = pattern.spec();
  const auto rounded = [&](Value value) { return decode(spec.type, encode(spec.type, value)); };
  const bool scales = spec.op == ReduceOp::mean && spec.mean == MeanArithmetic::scale_inputs &&
                      info(spec.type).is_float();
  const Value reciprocal = rounded(1.0 / spec.ranks);
  std::vector<Value> totals;
  for (const int rank : order) {
    const Bytes inputs = stream(pattern, rank, first, count);
    for (std::size_t i = 0; i < count; ++i) {
      Value input = decode(spec.type, load(spec.type, inputs, i));
      if (scales) input = rounded(input * reciprocal);
      if (totals.size() == i) {
        totals.push_back(input);
        continue;
      }
      totals[i] = spec.op == ReduceOp::min       ? std::min(totals[i], input)
                  : spec.op == ReduceOp::max     ? std::max(totals[i], input)
                  : spec.op == ReduceOp::product ? rounded(totals[i] * input)
                                                 : rounded(totals[i] + input);
    }
  }
  Bytes result(count * size_of(spec.type));
  for (std::size_t i = 0; i < count; ++i) {
    const bool divides = spec.op == ReduceOp::mean && !scales;
    store(spec.type, result, i, encode(spec.type, divides ? totals[i] / spec.ranks : totals[i]));
  }
  return result;
}

}  // namespace collbench
