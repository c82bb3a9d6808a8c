#include "reporters/writers/pair_matrix.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>

#include "collectives/core/host_list.hpp"
#include "collectives/core/statistics.hpp"
#include "reporters/writers/leaves.hpp"
#include "reporters/writers/wording.hpp"

namespace collbench {
namespace {

using Pairs = std::vector<const PairMeasurement*>;

std::string rank_name(int rank) { return fmt::format("rank {}", rank); }

/// Rows of one kind: pairs of hosts, or else the ranks of a lone host, or else the collectives
/// inside hosts. Their speeds have nothing to do with each other.
Pairs pairs_to_map(const Report& report) {
  Pairs pairs = settled_pairs(report);
  const auto keep_if_any = [&](const auto& is_wanted) {
    if (std::ranges::none_of(pairs, is_wanted)) return false;
    std::erase_if(pairs, std::not_fn(is_wanted));
    return true;
  };
  if (keep_if_any([](const PairMeasurement* pair) { return pair->from != pair->to; })) return pairs;
  const bool one_host = std::ranges::all_of(
      pairs, [&](const PairMeasurement* pair) { return pair->from == pairs[0]->from; });
  keep_if_any([&](const PairMeasurement* pair) { return is_inside_host(*pair) != one_host; });
  return pairs;
}

/// The ends of the pairs, numbered by their switches and then in their natural order.
class Ends {
 public:
  Ends(const Pairs& pairs, const Leaves& leaves)
      : by_rank_(std::ranges::all_of(pairs, [&](const PairMeasurement* pair) {
          return pair->from == pairs[0]->from && pair->to == pair->from && pair->from_rank;
        })) {
    for (const PairMeasurement* pair : pairs) {
      numbers_.try_emplace(name(pair->from, pair->from_rank));
      numbers_.try_emplace(name(pair->to, pair->to_rank));
    }
    for (const auto& entry : numbers_) names_.push_back(entry.first);
    std::ranges::sort(names_, host_order);
    std::ranges::stable_sort(names_, [&](const std::string& first, const std::string& second) {
      return leaves.comes_before(first, second);
    });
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

  /// One from each finding in turn, so that a large fault leaves room for the others.
  std::vector<std::size_t> affected(const Report& report) const {
    std::multimap<std::size_t, std::size_t> by_turn;
    for (const Finding& finding : report.findings) {
      std::size_t turn = 0;
      for (const std::string& host : finding.affected_hosts) {
        const auto found = numbers_.find(host);
        if (found != numbers_.end()) by_turn.emplace(turn++, found->second);
      }
    }
    std::vector<std::size_t> ends;
    for (const auto& [turn, end] : by_turn) ends.push_back(end);
    return ends;
  }

 private:
  std::string name(const std::string& host, std::optional<int> rank) const {
    return by_rank_ && rank ? rank_name(*rank) : host;
  }

  bool by_rank_;
  std::unordered_map<std::string, std::size_t> numbers_;
  std::vector<std::string> names_;
};

/// The ends to show, in order. They are chosen as follows: the suspects; affected hosts, for half
/// of the room that is left; two partners of each of those; then the first of the rest.
std::vector<std::size_t> ends_to_show(const Pairs& pairs, const Ends& ends,
                                      const std::vector<bool>& suspect,
                                      const std::vector<std::size_t>& affected, std::size_t most) {
  std::set<std::size_t> shown;
  const auto show = [&](std::size_t end) {
    return shown.size() < most && shown.insert(end).second;
  };
  const auto show_partners_of = [&](const std::vector<bool>& chosen) {
    if (suspect.size() <= most || std::ranges::count(chosen, true) == 0) return;
    std::vector<int> partners(chosen.size());
    for (const PairMeasurement* pair : pairs) {
      const auto [from, to] = ends.of(*pair);
      if (chosen[from] && partners[from] < 2 && show(to)) ++partners[from];
      if (chosen[to] && partners[to] < 2 && show(from)) ++partners[to];
    }
  };
  for (std::size_t end = 0; end < suspect.size(); ++end) {
    if (suspect[end]) show(end);
  }
  show_partners_of(suspect);
  std::vector<bool> chosen(suspect.size());
  const std::size_t half_full = (shown.size() + most + 1) / 2;
  for (const std::size_t end : affected) {
    if (shown.size() < half_full && show(end)) chosen[end] = true;
  }
  show_partners_of(chosen);
  for (std::size_t end = 0; end < suspect.size(); ++end) show(end);
  return {shown.begin(), shown.end()};
}

std::vector<HostBlock> groups_of(const std::vector<std::string>& hosts, const Leaves& leaves) {
  const auto is_placed = [&](const std::string& host) { return !leaves.of_host(host).empty(); };
  if (std::ranges::none_of(hosts, is_placed)) return {};
  std::vector<HostBlock> groups;
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    const std::vector<std::size_t>& own = leaves.of_host(hosts[host]);
    if (host == 0 || own != leaves.of_host(hosts[host - 1])) {
      const bool suspect = std::ranges::any_of(
          own, [&](std::size_t leaf) { return leaves.all()[leaf].blame.tone == Tone::bad; });
      groups.push_back({own.empty() ? "unknown" : leaves.name_of(own), host, host, suspect});
    }
    ++groups.back().end;
  }
  return groups;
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

std::vector<std::string> notes_on(const Pairs& pairs, const std::map<std::string, double>& medians,
                                  bool is_in_mbytes_s) {
  const auto any = [&](const auto& test) {
    return std::ranges::any_of(pairs, [&](const PairMeasurement* pair) { return test(*pair); });
  };
  std::vector<std::string> notes;
  if (medians.size() == 1) {
    notes.push_back(fmt::format("Bandwidth in {}; the median is {}.",
                                is_in_mbytes_s ? "MB/s" : "GB/s",
                                format_speed(medians.begin()->second)));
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

std::string PairMatrix::figure(const PairCell& cell) const {
  if (!one_test) return fmt::format("{:.0f}", cell.share * 100);
  const double bandwidth = cell.gbytes_s.value_or(0) * (is_in_mbytes_s ? 1e3 : 1);
  if (bandwidth < 0.9995) return fmt::format("{:.3f}", bandwidth).substr(1);
  return fmt::format("{:.{}f}", bandwidth, bandwidth < 9.995 ? 2 : bandwidth < 99.95 ? 1 : 0);
}

PairMatrix pair_matrix(const Report& report, std::size_t most, TableUnits units) {
  const Pairs pairs = pairs_to_map(report);
  const Leaves leaves(report);
  const Ends ends(pairs, leaves);
  const std::vector<bool> suspect = ends.suspects(report);
  const auto medians = medians_by_test(pairs);
  const bool is_in_mbytes_s =
      !units.are_fixed && medians.size() == 1 && medians.begin()->second < 1;
  PairMatrix matrix{.threshold = report.diagnosis.value_or(Diagnosis()).threshold,
                    .one_test = medians.size() < 2,
                    .is_in_mbytes_s = is_in_mbytes_s,
                    .notes = notes_on(pairs, medians, is_in_mbytes_s)};

  std::vector<std::optional<std::size_t>> places(suspect.size());
  for (const std::size_t end : ends_to_show(pairs, ends, suspect, ends.affected(report), most)) {
    places[end] = matrix.names.size();
    matrix.names.push_back(ends.names()[end]);
    matrix.suspect.push_back(suspect[end]);
  }
  matrix.groups = groups_of(matrix.names, leaves);
  if (!matrix.groups.empty()) matrix.notes.emplace_back("Hosts are sorted by switch.");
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
