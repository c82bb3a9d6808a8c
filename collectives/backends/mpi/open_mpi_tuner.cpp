#include <algorithm>
#include <array>
#include <cstdlib>

#include "collectives/backends/mpi/mpi_tuners.hpp"
#include "collectives/core/units.hpp"

namespace collbench {
namespace {

struct TunedCollective {
  Primitive primitive;
  std::string_view name;
  int id;  // in a rules file
};

constexpr std::array<TunedCollective, 9> kCollectives{{
    {Primitive::all_gather, "allgather", 0},
    {Primitive::all_reduce, "allreduce", 2},
    {Primitive::all_to_all, "alltoall", 3},
    {Primitive::barrier, "barrier", 6},
    {Primitive::broadcast, "bcast", 7},
    {Primitive::gather, "gather", 9},
    {Primitive::reduce, "reduce", 11},
    {Primitive::reduce_scatter, "reduce_scatter_block", 13},
    {Primitive::scatter, "scatter", 15},
}};

/// These are meant to send a message in pieces, and do so only when they are given a size.
constexpr std::array<std::pair<std::string_view, int>, 5> kSegmentKiB{{{"pipeline", 32},
                                                                       {"binary", 32},
                                                                       {"binary_tree", 32},
                                                                       {"split_binary_tree", 32},
                                                                       {"segmented_ring", 256}}};

constexpr std::string_view kFileHeading =
    "# Rules for Open MPI's tuned collectives, from 'collbench tune'.\n"
    "# A rule is: bytes, algorithm, fan-out, segment size. It applies up to the next rule's size.\n"
    "# A block of rules applies up to the next block's rank count. Algorithm 0 is the default.\n";

std::string variable_of(Primitive primitive, std::string_view ending = "") {
  const auto* const found = std::ranges::find(kCollectives, primitive, &TunedCollective::primitive);
  return fmt::format("coll_tuned_{}_algorithm{}", found == kCollectives.end() ? "" : found->name,
                     ending);
}

std::string shell_word(const std::string& text) {
  if (text.find_first_of(" \t\n\"'`$&|;<>()*?[]{}\\!#~") == std::string::npos) return text;
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

class OpenMpiTuner final : public Tuner {
 public:
  explicit OpenMpiTuner(ControlVariables& variables) : variables_(variables) {}

  std::vector<Algorithm> algorithms(Primitive primitive) override {
    const std::string variable = "OMPI_MCA_" + variable_of(primitive);
    std::vector<Algorithm> all;
    for (const auto& [number, name] : variables_.choices(variable_of(primitive))) {
      if (number == 0) continue;
      Algorithm algorithm{.name = name,
                          .settings = {{"OMPI_MCA_coll_tuned_use_dynamic_rules", "1"},
                                       {variable, std::to_string(number)}},
                          .number = number};
      all.push_back(algorithm);
      for (const auto& [segmented, kibibytes] : kSegmentKiB) {
        if (segmented != name) continue;
        algorithm.name += fmt::format("/{}K", kibibytes);
        algorithm.segment_bytes = kibibytes * static_cast<int>(kKiB);
        algorithm.settings[variable + "_segmentsize"] = std::to_string(algorithm.segment_bytes);
        all.push_back(algorithm);
      }
    }
    return all;
  }

  // A communicator copies these when it is made.
  std::string force(Primitive primitive, const Algorithm& algorithm) override {
    variables_.set(variable_of(primitive), algorithm.number);
    if (const std::string size = variable_of(primitive, "_segmentsize"); variables_.has(size)) {
      variables_.set(size, algorithm.segment_bytes);
    }
    return variable_of(primitive, "=" + algorithm.name);
  }

  void restore() override { variables_.restore(); }

  std::vector<std::string> overriding_components() override {
    std::vector<std::string> names{"han", "ucc", "hcoll", "adapt", "sm", "xhc", "acoll"};
    std::erase_if(names, [&](const std::string& name) {
      return variables_.number("coll_" + name + "_priority") <=
                 variables_.number("coll_tuned_priority") ||
             variables_.number("coll_" + name + "_enable") == 0;
    });
    return names;
  }

  std::optional<RulesFile> rules_file(std::span<const AlgorithmRule> rules,
                                      const std::string& path) override {
    std::string text;
    int count = 0;
    for (const TunedCollective& collective : kCollectives) {
      if (std::ranges::count(rules, collective.primitive, &AlgorithmRule::primitive) == 0) continue;
      text += section(collective, rules);
      ++count;
    }
    return RulesFile{fmt::format("{}{} # collectives\n{}", kFileHeading, count, text),
                     "--mca coll_tuned_use_dynamic_rules 1 --mca "
                     "coll_tuned_dynamic_rules_filename " +
                         shell_word(path)};
  }

 private:
  /// Blocks and rules of algorithm 0 limit the file to what was measured. They are needed because
  /// the first block also applies to smaller communicators, and each rule to all larger sizes.
  std::string section(const TunedCollective& collective,
                      std::span<const AlgorithmRule> rules) const {
    const int fan_out =
        variables_.number(variable_of(collective.primitive, "_chain_fanout")).value_or(0);
    using Block = std::map<std::uint64_t, std::string>;
    const Block only_default{{0, "0 0 0"}};
    std::map<int, Block> blocks{{1, only_default}};
    for (const AlgorithmRule& rule : rules) {
      if (rule.primitive != collective.primitive) continue;
      Block& block = blocks.try_emplace(rule.group_size, only_default).first->second;
      block[rule.min_bytes] = fmt::format("{} {} {} # {}", rule.algorithm.number, fan_out,
                                          rule.algorithm.segment_bytes, rule.algorithm.name);
      block.try_emplace(rule.max_bytes + 1, only_default.at(0));
      blocks.try_emplace(rule.group_size + 1, only_default);
    }
    std::string text =
        fmt::format("\n{} # {}\n{} # blocks\n", collective.id, collective.name, blocks.size());
    for (const auto& [ranks, block] : blocks) {
      text += fmt::format("{} # ranks\n{} # rules\n", ranks, block.size());
      for (const auto& [bytes, rule] : block) text += fmt::format("{} {}\n", bytes, rule);
    }
    return text;
  }

  ControlVariables& variables_;
};

}  // namespace

void prepare_open_mpi_tuner() { setenv("OMPI_MCA_coll_tuned_use_dynamic_rules", "1", 1); }

std::unique_ptr<Tuner> make_open_mpi_tuner(ControlVariables& variables) {
  if (!variables.has(variable_of(Primitive::all_reduce))) return nullptr;
  if (const std::string file = variables.text("coll_tuned_dynamic_rules_filename"); !file.empty()) {
    throw EnvironmentError(
        "Open MPI uses the rules file {}, which overrides the algorithms that tune tries. Unset "
        "coll_tuned_dynamic_rules_filename. To measure with that file, use 'collbench run'.",
        file);
  }
  return std::make_unique<OpenMpiTuner>(variables);
}

}  // namespace collbench
