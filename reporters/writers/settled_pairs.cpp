#include "reporters/writers/settled_pairs.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <tuple>
#include <unordered_map>

namespace collbench {
namespace {

/// Names are numbers here, because millions of these are sorted.
struct Attempt {
  std::array<int, 6> identity;
  std::size_t row;

  auto operator<=>(const Attempt&) const = default;
};

std::vector<Attempt> attempts_in(const std::vector<PairMeasurement>& pairs) {
  std::unordered_map<std::string_view, int> numbers;
  const auto number_of = [&](const std::string& name) {
    return numbers.try_emplace(name, static_cast<int>(numbers.size())).first->second;
  };
  std::vector<Attempt> attempts;
  attempts.reserve(pairs.size());
  for (std::size_t row = 0; row < pairs.size(); ++row) {
    const PairMeasurement& pair = pairs[row];
    const bool is_under_load = pair.load != ProbeLoad::pairs || pair.loaded_latency_us;
    if (is_under_load && state_of(pair) <= CellState::measured) continue;
    const bool one_host = pair.from == pair.to;
    attempts.push_back(
        {{number_of(pair.from), number_of(pair.to), pair.rail.value_or(-1), number_of(pair.test),
          one_host ? pair.from_rank.value_or(-1) : -1, one_host ? pair.to_rank.value_or(-1) : -1},
         row});
  }
  std::ranges::sort(attempts);
  return attempts;
}

const PairMeasurement& settled(std::span<const Attempt> attempts,
                               const std::vector<PairMeasurement>& pairs) {
  const auto died = [&](const Attempt& one) { return pairs[one.row].status == PairStatus::dead; };
  const bool is_dead = died(attempts.back()) || std::ranges::count_if(attempts, died) > 1;
  const auto weight = [&](const Attempt& one) {
    const CellState state = state_of(pairs[one.row]);
    return std::tuple(state == CellState::wrong, is_dead && died(one), state == CellState::measured,
                      state, bandwidth_of(pairs[one.row]));
  };
  return pairs[std::ranges::max_element(attempts, {}, weight)->row];
}

}  // namespace

double bandwidth_of(const PairMeasurement& pair) {
  const double bandwidth = pair.bandwidth_gbytes_s.value_or(0);
  return std::isfinite(bandwidth) ? bandwidth : 0;
}

CellState state_of(const PairMeasurement& pair) {
  switch (pair.status) {
    case PairStatus::wrong:
      return CellState::wrong;
    case PairStatus::dead:
      return CellState::dead;
    case PairStatus::failed:
      return CellState::test_died;
    default:
      return bandwidth_of(pair) > 0 ? CellState::measured : CellState::untested;
  }
}

std::vector<const PairMeasurement*> settled_pairs(const Report& report) {
  const std::vector<Attempt> attempts = attempts_in(report.pairs);
  std::vector<const PairMeasurement*> by_first_row(report.pairs.size());
  for (auto first = attempts.begin(), end = first; first != attempts.end(); first = end) {
    while (end != attempts.end() && end->identity == first->identity) ++end;
    by_first_row[first->row] = &settled({first, end}, report.pairs);
  }
  std::erase(by_first_row, nullptr);
  return by_first_row;
}

}  // namespace collbench
