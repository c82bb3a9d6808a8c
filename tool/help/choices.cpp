#include "tool/help/choices.hpp"

#include <algorithm>

#include "collectives/backends/registry/registry.hpp"
#include "collectives/core/append.hpp"
#include "collectives/diagnose/plan/schedule.hpp"
#include "collectives/workloads/collective.hpp"
#include "collectives/workloads/plan/method.hpp"
#include "collectives/workloads/replay/transformer_script.hpp"
#include "reporters/formats.hpp"
#include "reporters/readers/vocabulary.hpp"

namespace collbench {
namespace {

using Names = std::vector<std::string_view>;

/// The table's names, after those of `first`.
template <class Table>
Names names_in(const Table& table, Names first = {}) {
  first.reserve(first.size() + std::size(table));
  for (const auto& row : table) first.push_back(row.name);
  return first;
}

Names strategies() {
  Names names{"all"};
  for (const Collective& collective : all_collectives()) {
    for (const std::string_view strategy : collective.strategies) append_once(names, strategy);
  }
  return names;
}

Names nccl_tests_programs() {
  Names names;
  for (const logs::LoggedCollective& collective : logs::kLoggedCollectives) {
    if (!collective.nccl_tests_program.empty()) names.push_back(collective.nccl_tests_program);
  }
  return names;
}

struct Choices {
  std::string_view flag;
  Names names;
  Names commands = {};  // empty: every command that no earlier row has
};

/// Where the names are written out, tests/cli/test_completion.py compares them with the parser's.
std::vector<Choices> all_choices() {
  return {
      {"TEST", nccl_tests_programs()},
      {"backend", names_in(all_backends()), {"report", "compare"}},
      {"backend", names_in(all_backends(), {"auto"})},
      {"check", {}, {"nccl-tests"}},
      {"check", names_in(kCheckModes)},
      {"collective", names_in(logs::kLoggedCollectives)},
      {"collectives", names_in(all_collectives(), {"core", "all", "training"})},
      {"data", names_in(kDataKinds)},
      {"datatype", names_in(kDataTypes, {"all"})},
      {"depth", names_in(kDepths)},
      {"dtype", names_in(kDataTypes)},
      {"dtypes", names_in(kDataTypes, {"all"})},
      {"exit-style", {"slurm", "nagios", "node-problem-detector"}},
      {"fail-on", {"warning", "skipped", "inconclusive"}},
      {"format", {"console", "json"}, {"info"}},
      {"format", names_in(all_formats())},
      {"grad-dtype", names_in(kDataTypes)},
      {"groups", {"world", "node", "rail", "halves", "tp", "cp", "ep", "dp", "pp"}},
      {"model", {"resnet50", "gpt2"}, {"run", "tune"}},
      {"op", names_in(kReduceOps, {"all"})},
      {"ops", names_in(kReduceOps, {"all"})},
      {"placement", {"out", "in", "both"}},
      {"preset", {"smoke", "bringup", "dashboard", "soak"}},
      {"rank-order", {"tp", "cp", "ep", "dp", "pp"}},
      {"sharding", names_in(kShardings)},
      {"skew", names_in(kSkews), {"replay"}},
      {"skew", names_in(kSkews, {"all"})},
      {"strategies", strategies()},
      {"timing", names_in(kTimings)},
  };
}

}  // namespace

Names choices_for(std::string_view command, std::string_view flag) {
  for (const Choices& row : all_choices()) {
    const bool applies =
        row.commands.empty() || std::ranges::find(row.commands, command) != row.commands.end();
    if (row.flag == flag && applies) return row.names;
  }
  return {};
}

}  // namespace collbench
