#include "reporters/writers/pair_matrix.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>

#include "collectives/core/host_list.hpp"
#include "collectives/core/statistics.hpp"
#include "reporters/writers/wording.hpp"

namespace collbench {
namespace {

using Pairs = std::vector<const PairMeasurement*>;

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

std::string rank_name(int rank) { return fmt::format("rank {}", rank); }

/// The ends of the pairs, numbered in their natural order.
class Ends {
 public:
  explicit Ends(const Pairs& pairs)
      : by_rank_(std::ranges::all_of(pairs, [&](const PairMeasurement* pair) {
          return pair->from == pairs[0]->from && pair->to == pair->from && pair->from_rank;
        })) {
    for (const PairMeasurement* pair : pairs) {
      numbers_.try_emplace(name(pair->from, pair->from_rank));
      numbers_.try_emplace(name(pair->to, pair->to_rank));
    }
    for (const auto& entry : numbers_) names_.push_back(entry.first);
    std::ranges::sort(names_, host_order);
    for (std::size_t number = 0; number < names_.size(); ++number) {
      numbers_[names_[number]] = number;
    }
  }

  const std::vector<std::string>& names() const { return names_; }

  std::pair<std::size_t, std::size_t> of(const PairMeasurement& pair) const {
    return {numbers_.at(name(pair.from, pair.from_rank)), numbers_.at(name(pair.to, pair.to_rank))};
  }

  std::vector<bool> suspects(const Report& report) const {
    std::vector<bool> blamed(names_.size());
    const auto blame = [&](const std::string& end) {
      if (const auto found = numbers_.find(end); found != numbers_.end()) {
        blamed[found->second] = true;
      }
    };
    for (const Finding& finding : report.findings) {
      if (finding.severity != Severity::error) continue;
      for (const std::string& host : finding.hosts) blame(host);
      for (const int rank : finding.ranks) blame(rank_name(rank));
    }
    return blamed;
  }

 private:
  std::string name(const std::string& host, std::optional<int> rank) const {
    return by_rank_ && rank ? rank_name(*rank) : host;
  }

  bool by_rank_;
  std::unordered_map<std::string, std::size_t> numbers_;
  std::vector<std::string> names_;
};

/// The ends to show, in order: the suspects, two partners of each, then the first of the rest.
std::vector<std::size_t> ends_to_show(const Pairs& pairs, const Ends& ends,
                                      const std::vector<bool>& suspect, std::size_t most) {
  std::set<std::size_t> shown;
  const auto show = [&](std::size_t end) {
    return shown.size() < most && shown.insert(end).second;
  };
  for (std::size_t end = 0; end < suspect.size(); ++end) {
    if (suspect[end]) show(end);
  }
  std::vector<int> partners(suspect.size());
  for (const PairMeasurement* pair : pairs) {
    const auto [from, to] = ends.of(*pair);
    if (suspect[from] && partners[from] < 2 && show(to)) ++partners[from];
    if (suspect[to] && partners[to] < 2 && show(from)) ++partners[to];
  }
  for (std::size_t end = 0; end < suspect.size(); ++end) show(end);
  return {shown.begin(), shown.end()};
}

std::map<std::string, double> medians_by_test(const Pairs& pairs) {
  std::map<std::string, std::vector<double>> bandwidths;
  for (const PairMeasurement* pair : pairs) {
    if (state_of(*pair) != CellState::measured) continue;
    bandwidths[pair->test].push_back(bandwidth_of(*pair));
  }
  std::map<std::string, double> medians;
  for (auto& [test, values] : bandwidths) medians[test] = upper_median(std::move(values));
  return medians;
}

PairCell cell_of(const PairMeasurement& pair, const std::map<std::string, double>& medians) {
  const CellState state = state_of(pair);
  if (state != CellState::measured) return {state};
  return {state, pair.bandwidth_gbytes_s, bandwidth_of(pair) / medians.at(pair.test)};
}

void keep_worse(PairCell& kept, const PairCell& cell) {
  // A test that died says nothing of the link, so it must not hide one that found it slow.
  const auto severity_rank = [](const PairCell& of) {
    const bool died = of.state == CellState::test_died;
    return std::tuple(of.state != CellState::untested, !died, of.state, -of.share);
  };
  if (severity_rank(cell) > severity_rank(kept)) kept = cell;
}

std::vector<std::string> notes_on(const Pairs& pairs,
                                  const std::map<std::string, double>& medians) {
  const auto any = [&](const auto& test) {
    return std::ranges::any_of(pairs, [&](const PairMeasurement* pair) { return test(*pair); });
  };
  std::vector<std::string> notes;
  if (medians.size() == 1) {
    notes.push_back(fmt::format("Bandwidth in GB/s; the median is {}.",
                                format_bandwidth(medians.begin()->second)));
  } else if (medians.size() > 1) {
    notes.push_back(
        fmt::format("The worst of {} tests, in percent of that test's median.", medians.size()));
  }
  notes.emplace_back(any([](const auto& pair) { return pair.directed; })
                         ? "Rows send and columns receive."
                         : "The direction is not known.");
  if (any([](const auto& pair) { return pair.rail > 0; })) {
    notes.emplace_back("Each pair shows its worst rail.");
  }
  return notes;
}

}  // namespace

Pairs settled_pairs(const Report& report) {
  const auto identity = [](const PairMeasurement* pair) {
    const bool one_host = pair->from == pair->to;
    return std::tuple_cat(std::tie(pair->from, pair->to, pair->rail, pair->test),
                          one_host ? std::pair(pair->from_rank, pair->to_rank)
                                   : std::pair(std::optional<int>(), std::optional<int>()));
  };
  const auto weight = [](const PairMeasurement* pair) {
    const CellState state = state_of(*pair);
    return std::tuple(state == CellState::wrong, state == CellState::measured, state,
                      bandwidth_of(*pair));
  };
  std::map<decltype(identity(nullptr)), std::size_t> places;
  Pairs settled;
  for (const PairMeasurement& pair : report.pairs) {
    const auto [place, is_new] = places.try_emplace(identity(&pair), settled.size());
    if (is_new) settled.push_back(&pair);
    if (weight(&pair) > weight(settled[place->second])) settled[place->second] = &pair;
  }
  return settled;
}

std::string PairMatrix::figure(const PairCell& cell) const {
  if (!one_test) return fmt::format("{:.0f}", cell.share * 100);
  const double bandwidth = cell.gbytes_s.value_or(0);
  if (bandwidth < 0.9995) return fmt::format("{:.3f}", bandwidth).substr(1);
  return fmt::format("{:.{}f}", bandwidth, bandwidth < 9.995 ? 2 : bandwidth < 99.95 ? 1 : 0);
}

PairMatrix pair_matrix(const Report& report, std::size_t most) {
  Pairs pairs = settled_pairs(report);
  // A collective inside one host is no pair, and is shown only when there is nothing else.
  const auto is_inside = [](const PairMeasurement* pair) { return is_inside_host(*pair); };
  if (!std::ranges::all_of(pairs, is_inside)) std::erase_if(pairs, is_inside);
  const Ends ends(pairs);
  const std::vector<bool> suspect = ends.suspects(report);
  const auto medians = medians_by_test(pairs);
  PairMatrix matrix{.threshold = report.diagnosis.value_or(Diagnosis()).threshold,
                    .one_test = medians.size() < 2,
                    .notes = notes_on(pairs, medians)};

  std::vector<std::optional<std::size_t>> places(suspect.size());
  for (const std::size_t end : ends_to_show(pairs, ends, suspect, most)) {
    places[end] = matrix.names.size();
    matrix.names.push_back(ends.names()[end]);
    matrix.suspect.push_back(suspect[end]);
  }
  const std::size_t size = matrix.names.size();
  if (size < places.size()) {
    matrix.notes.push_back(
        fmt::format("{} of {} are shown, with suspects chosen first.", size, places.size()));
  }

  matrix.cells.resize(size * size);
  for (const PairMeasurement* pair : pairs) {
    const auto [from, to] = ends.of(*pair);
    const auto row = places[from];
    const auto column = places[to];
    if (!row || !column) continue;
    const PairCell cell = cell_of(*pair, medians);
    keep_worse(matrix.cells[*row * size + *column], cell);
    if (!pair->directed) keep_worse(matrix.cells[*column * size + *row], cell);
  }
  return matrix;
}

}  // namespace collbench
