#include "reporters/writers/fabric_tables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <unordered_set>

#include "collectives/core/append.hpp"
#include "collectives/core/statistics.hpp"
#include "collectives/core/text.hpp"
#include "reporters/writers/leaves.hpp"
#include "reporters/writers/settled_pairs.hpp"
#include "reporters/writers/wording.hpp"

namespace collbench {
namespace {

using Speeds = std::vector<double>;  // in GB/s

/// The pairs of one leaf or one rail.
struct Tally {
  Speeds inside;    // both ends are on one leaf
  Speeds sent;      // to another leaf
  Speeds received;  // from another leaf
  Speeds unplaced;  // an end's leaf is not known
  Speeds loaded;    // while all hosts of the leaf sent outward
  std::map<std::optional<int>, double> loaded_by_round;
  std::size_t dead = 0;
  std::size_t wrong = 0;

  void count(CellState state) {
    dead += state == CellState::dead ? 1 : 0;
    wrong += state == CellState::wrong ? 1 : 0;
  }

  void add_loaded(const PairMeasurement& pair) {
    loaded.push_back(bandwidth_of(pair));
    loaded_by_round[pair.round] += bandwidth_of(pair);
  }
};

struct Tallies {
  std::vector<Tally> leaves;
  std::map<int, Tally> rails;
  std::map<int, std::unordered_set<std::string_view>> hosts_by_rail;
  std::optional<std::string> chosen_test;  // if there are several
};

/// Speeds of different tests cannot be compared, so they come from the test that has the most.
std::optional<std::string> one_of_several_tests(const std::vector<const PairMeasurement*>& pairs) {
  std::map<std::string_view, std::size_t> counts;
  for (const PairMeasurement* pair : pairs) {
    if (state_of(*pair) == CellState::measured) ++counts[pair->test];
  }
  if (counts.size() < 2) return std::nullopt;
  return std::string(
      std::ranges::max_element(counts, {}, [](const auto& count) { return count.second; })->first);
}

void add_settled(const PairMeasurement& pair, const Leaves& leaves, Tallies& tallies) {
  const std::optional<std::size_t> from = leaves.of_end(pair.from, pair.from_rank);
  const std::optional<std::size_t> to = leaves.of_end(pair.to, pair.to_rank);
  const CellState state = state_of(pair);
  if (from) tallies.leaves[*from].count(state);
  if (to && to != from) tallies.leaves[*to].count(state);
  const bool has_speed =
      state == CellState::measured && (!tallies.chosen_test || pair.test == tallies.chosen_test);
  const double speed = bandwidth_of(pair);
  if (has_speed && from && to) {
    Tally& sender = tallies.leaves[*from];
    (from == to ? sender.inside : sender.sent).push_back(speed);
    Tally& receiver = tallies.leaves[*to];
    if (from != to) (pair.directed ? receiver.received : receiver.sent).push_back(speed);
  }
  if (!pair.rail) return;
  Tally& rail = tallies.rails[*pair.rail];
  rail.count(state);
  tallies.hosts_by_rail[*pair.rail].insert({pair.from, pair.to});
  if (has_speed) {
    (!from || !to ? rail.unplaced : from == to ? rail.inside : rail.sent).push_back(speed);
  }
}

Tallies tallies_of(const Report& report, const Leaves& leaves) {
  std::vector<const PairMeasurement*> pairs = settled_pairs(report);
  std::erase_if(pairs, [](const PairMeasurement* pair) { return pair->from == pair->to; });
  Tallies tallies{.leaves = std::vector<Tally>(leaves.all().size()),
                  .chosen_test = one_of_several_tests(pairs)};
  for (const PairMeasurement* pair : pairs) add_settled(*pair, leaves, tallies);
  for (const PairMeasurement& pair : report.pairs) {
    if (pair.load != ProbeLoad::leaves || state_of(pair) != CellState::measured) continue;
    if (const auto leaf = leaves.of_end(pair.from, pair.from_rank)) {
      tallies.leaves[*leaf].add_loaded(pair);
    }
    if (pair.rail) tallies.rails[*pair.rail].add_loaded(pair);
  }
  return tallies;
}

std::optional<double> median(const Speeds& speeds) {
  return speeds.empty() ? std::nullopt : std::optional(upper_median(speeds));
}

std::optional<double> slower_direction(const Tally& tally) {
  const std::optional<double> sent = median(tally.sent);
  const std::optional<double> received = median(tally.received);
  return sent && received ? std::min(sent, received) : sent ? sent : received;
}

Row row_of(std::vector<std::string> cells, const Tally& tally, const Blame& blame,
           TableUnits units) {
  Speeds totals;
  for (const auto& [round, total] : tally.loaded_by_round) totals.push_back(total);
  for (const std::optional<double> speed :
       {median(tally.inside), slower_direction(tally), median(tally.unplaced), median(tally.loaded),
        median(totals)}) {
    cells.push_back(units.bandwidth(speed));
  }
  cells.insert(cells.end(), {std::to_string(tally.dead), std::to_string(tally.wrong), blame.text});
  return {std::move(cells), blame.tone};
}

void drop_empty_columns(Table& table) {
  for (std::size_t column = table.columns.size(); column-- > 1;) {
    const auto is_empty = [&](const Row& row) {
      return row.cells[column].empty() || row.cells[column] == "-";
    };
    if (!std::ranges::all_of(table.rows, is_empty)) continue;
    const auto offset = static_cast<std::ptrdiff_t>(column);
    table.columns.erase(table.columns.begin() + offset);
    for (Row& row : table.rows) row.cells.erase(row.cells.begin() + offset);
  }
}

/// Adds the columns of `row_of`, and says what they mean.
void finish(Table& table, const Tallies& tallies, std::size_t most_rows, TableUnits units) {
  table.columns.insert(table.columns.end(), {{"inside"},
                                             {"outward"},
                                             {"unplaced"},
                                             {"loaded"},
                                             {"total"},
                                             {"dead"},
                                             {"wrong"},
                                             {"finding", false}});
  drop_empty_columns(table);
  const auto has = [&](std::string_view title) {
    return std::ranges::count(table.columns, title, &Column::title) > 0;
  };
  std::string note = "Median bandwidth of a pair" + units.in_gbytes_s();
  if (tallies.chosen_test) note += fmt::format(", from {} only", *tallies.chosen_test);
  if (has("inside")) note += "; inside: on one switch";
  if (has("outward")) note += "; outward: between switches";
  if (has("inside") || has("outward")) {
    if (has("unplaced")) note += "; unplaced: with a host whose switch is not known";
  } else if (has("unplaced")) {
    std::ranges::find(table.columns, "unplaced", &Column::title)->title = "median";
  }
  if (has("loaded")) note += "; loaded: while all hosts send outward; total: the sum of those";
  table.notes.push_back(note + ". Dead and wrong are numbers of pairs.");
  if (table.rows.size() > most_rows) {
    std::ranges::stable_sort(table.rows, std::greater(), &Row::tone);
  }
  cut_to(table, most_rows);
}

Table switch_table(const Report& report, const Leaves& leaves, const Tallies& tallies,
                   TableUnits units) {
  Table table{.title = "Switches", .columns = {{"switch", false}, {"hosts"}, {"uplinks"}}};
  if (report.topology && report.topology->source) {
    const std::string& source = *report.topology->source;
    table.notes.push_back(source == kInferredTopology
                              ? "These groups of hosts are inferred from the measurements."
                              : fmt::format("The topology is from {}.", source));
  }
  for (std::size_t number = 0; number < leaves.all().size(); ++number) {
    const Leaf& leaf = leaves.all()[number];
    table.rows.push_back(row_of(
        {leaf.name, std::to_string(leaf.hosts), leaf.uplinks ? std::to_string(*leaf.uplinks) : "-"},
        tallies.leaves[number], leaf.blame, units));
  }
  return table;
}

Table rail_table(const Report& report, Tallies& tallies, TableUnits units) {
  Table table{.title = "Rails", .columns = {{"rail"}, {"hosts"}}};
  std::map<std::string, Blame> blames = blame_by_name(report, SubjectType::rail);
  for (const auto& [rail, tally] : tallies.rails) {
    const std::string name = std::to_string(rail);
    table.rows.push_back(row_of({name, std::to_string(tallies.hosts_by_rail[rail].size())}, tally,
                                blames[name], units));
  }
  return table;
}

std::string describe_bisection(const Bisection& bisection) {
  std::string text = fmt::format(
      "Bisection bandwidth: {} for each pair and rail while all hosts send, {} of the {} "
      "of a pair alone.",
      format_speed(bisection.gbytes_s),
      format_percent(bisection.gbytes_s / bisection.quiet_gbytes_s),
      format_speed(bisection.quiet_gbytes_s));
  if (!bisection.loaded_latency_us || !bisection.quiet_latency_us) return text;
  return text + fmt::format(" Latency is {} under that load, and {} without it.",
                            format_time(bisection.loaded_latency_us),
                            format_time(bisection.quiet_latency_us));
}

/// "from node1 to node2 on rail 3".
std::string describe_path(const PairMeasurement& pair) {
  const auto end = [&](const std::string& host, std::optional<int> rank) {
    return pair.from == pair.to && rank ? fmt::format("rank {}", *rank) : host;
  };
  const std::string from = end(pair.from, pair.from_rank);
  const std::string to = end(pair.to, pair.to_rank);
  return (pair.directed ? fmt::format("from {} to {}", from, to)
                        : fmt::format("between {} and {}", from, to)) +
         (pair.rail > 0 ? fmt::format(" on rail {}", *pair.rail) : "");
}

Table whole_fabric(const Diagnosis& diagnosis) {
  Table table{.title = "Fabric"};
  if (diagnosis.path) {
    table.notes.push_back(
        fmt::format("Probes between hosts went over {}.",
                    diagnosis.path == ProbePath::nvlink ? "multi-node NVLink" : "the network"));
  }
  if (diagnosis.bisection) table.notes.push_back(describe_bisection(*diagnosis.bisection));
  return table;
}

}  // namespace

std::vector<Table> fabric_tables(const Report& report, std::size_t most_rows, TableUnits units) {
  const Leaves leaves(report);
  Tallies tallies = tallies_of(report, leaves);
  std::vector<Table> tables{switch_table(report, leaves, tallies, units),
                            rail_table(report, tallies, units)};
  std::erase_if(tables,
                [](const Table& table) { return table.rows.size() < 2 && !shows_failure(table); });
  for (Table& table : tables) finish(table, tallies, most_rows, units);
  if (report.diagnosis) {
    if (Table table = whole_fabric(*report.diagnosis); !table.notes.empty()) {
      tables.push_back(std::move(table));
    }
  }
  return tables;
}

Table pair_overview(const Report& report) {
  std::vector<const PairMeasurement*> pairs = settled_pairs(report);
  std::erase_if(pairs, [](const PairMeasurement* pair) { return is_inside_host(*pair); });
  const auto is_between_hosts = [](const PairMeasurement* pair) { return pair->from != pair->to; };
  if (std::ranges::any_of(pairs, is_between_hosts)) {
    std::erase_if(pairs, std::not_fn(is_between_hosts));
  }
  const std::optional<std::string> test = one_of_several_tests(pairs);
  Tally tally;
  Speeds speeds;
  const PairMeasurement* slowest = nullptr;
  for (const PairMeasurement* pair : pairs) {
    tally.count(state_of(*pair));
    if (state_of(*pair) != CellState::measured || (test && pair->test != test)) continue;
    speeds.push_back(bandwidth_of(*pair));
    if (slowest == nullptr || speeds.back() < bandwidth_of(*slowest)) slowest = pair;
  }
  Table table{.title = "Pairs"};
  if (slowest != nullptr) {
    table.notes.push_back(fmt::format("The median bandwidth{} is {}. The lowest is {}, {}.",
                                      test ? " of " + *test : "", format_speed(median(speeds)),
                                      format_speed(bandwidth_of(*slowest)),
                                      describe_path(*slowest)));
  }
  for (const auto& [count, what] : {std::pair(tally.dead, "Dead"), {tally.wrong, "Wrong data"}}) {
    if (count == 0) continue;
    table.notes.push_back(fmt::format("{}: {} of {}.", what, count, counted(pairs.size(), "path")));
  }
  if (report.diagnosis) append(table.notes, whole_fabric(*report.diagnosis).notes);
  return table;
}

}  // namespace collbench
