#include "tool/options/run_options.hpp"

#include <algorithm>

#include "collectives/core/append.hpp"
#include "collectives/core/text.hpp"
#include "collectives/workloads/training/model_file.hpp"
#include "tool/options/job_options.hpp"

namespace collbench {
namespace {

/// The values of a list flag. `parse` gives the values that one item stands for.
template <class Parse>
auto list_of(const Arguments& arguments, std::string_view name, const Parse& parse) {
  decltype(parse(std::string_view())) values;
  arguments.blaming(name, [&] {
    for (const std::string& text : arguments.values(name)) {
      for (const std::string_view item : split(text, ',')) {
        if (item.empty()) continue;
        append(values, parse(item));
        if (values.size() > kMostCases) {
          throw UsageError("the list has over a million values. Use fewer.");
        }
      }
    }
    if (values.empty() && arguments.has(name)) throw UsageError("the list is empty. Add a value.");
  });
  return values;
}

template <class Value>
std::vector<Value> each_once(const std::vector<Value>& values) {
  std::vector<Value> kept;
  for (const Value& value : values) append_once(kept, value);
  return kept;
}

bool is_all(std::string_view item) { return names_match(item, "all"); }

/// A list of the table's names, or "all".
template <class Table>
auto names_of(const Arguments& arguments, std::string_view name, const Table& table,
              std::string_view what, std::size_t in_all) {
  return each_once(list_of(arguments, name, [&](std::string_view item) {
    if (!is_all(item)) return std::vector{row_named(table, what, item).value};
    std::vector<decltype(table[0].value)> all(in_all);
    for (std::size_t i = 0; i < in_all; ++i) all[i] = table[i].value;
    return all;
  }));
}

template <class Table>
auto one_name(const Arguments& arguments, std::string_view name, const Table& table) {
  return arguments
      .parsed(name, [&](const auto& text) { return row_named(table, "value", text).value; })
      .value_or(table[0].value);
}

std::vector<const Collective*> parse_collectives(std::string_view item) {
  std::vector<const Collective*> chosen;
  std::vector<std::string> names{"core", "all", "training"};
  for (const Collective& collective : all_collectives()) {
    const bool training = collective.family == Family::training;
    if (names_match(item, collective.name, collective.aliases) ||
        names_match(item, training ? "training" : "all") ||
        (collective.family == Family::core && names_match(item, "core"))) {
      chosen.push_back(&collective);
    }
    names.emplace_back(collective.name);
  }
  if (chosen.empty()) reject_name("collective", item, names);
  return chosen;
}

std::vector<bool> parse_placement(std::string_view item) {
  constexpr std::array<Named<int>, 3> kPlacements{
      {{0, "out", "out_of_place"}, {1, "in", "in_place"}, {2, "both", "all"}}};
  const int placement = row_named(kPlacements, "placement", item).value;
  return placement == 2 ? std::vector{false, true} : std::vector{placement == 1};
}

std::vector<std::string> parse_strategy(std::string_view item) {
  std::vector<std::string> names;
  for (const Collective& collective : all_collectives()) {
    for (const std::string_view strategy : collective.strategies) {
      if (names_match(item, strategy)) return {std::string(strategy)};
      names.emplace_back(strategy);
    }
  }
  if (!is_all(item)) reject_name("strategy", item, each_once(names));
  return names;
}

bool lists_all(const Arguments& arguments, std::string_view name) {
  return std::ranges::any_of(arguments.values(name), [](const std::string& text) {
    return std::ranges::any_of(split(text, ','), is_all);
  });
}

void parse_axes(const Arguments& arguments, RunSettings& settings) {
  settings.collectives = each_once(list_of(arguments, "collectives", parse_collectives));
  settings.ops = names_of(arguments, "ops", kReduceOps, "op", kReduceOps.size());
  settings.types = names_of(arguments, "dtypes", kDataTypes, "data type", kTypesOfEveryBackend);
  settings.all_types = lists_all(arguments, "dtypes");
  settings.skews = names_of(arguments, "skew", kSkews, "skew", kSkews.size());
  settings.sizes = list_of(arguments, "sizes", parse_sizes);
  settings.placements = each_once(list_of(arguments, "placement", parse_placement));
  settings.strategies = list_of(arguments, "strategies", parse_strategy);
  settings.layouts = each_once(
      list_of(arguments, "groups", [](auto item) { return std::vector{parse_layout(item)}; }));
  settings.bucket_sizes = list_of(arguments, "bucket-sizes", [](auto item) {
    std::vector<std::uint64_t> bytes;
    for (const Size& size : parse_sizes(item)) bytes.push_back(size.bytes);
    return bytes;
  });
  std::ranges::sort(settings.bucket_sizes);
  const auto repeats = std::unique(settings.bucket_sizes.begin(), settings.bucket_sizes.end());
  settings.bucket_sizes.erase(repeats, settings.bucket_sizes.end());
  if (lists_all(arguments, "root")) return;
  settings.roots = each_once(list_of(arguments, "root", [](auto item) {
    return std::vector{static_cast<int>(parse_whole_number(item, 0, kMostRanks))};
  }));
}

}  // namespace

Method parse_method(const Arguments& arguments) {
  return {.timing = one_name(arguments, "timing", kTimings),
          .check = one_name(arguments, "check", kCheckModes),
          .iterations = arguments.whole_number("iters", 1, kMostCalls),
          .warmup = arguments.whole_number("warmup", 0, kMostCalls),
          .precision = arguments.parsed("precision", parse_percentage).value_or(Method().precision),
          .seed = arguments.whole_number("seed", 0, UINT64_MAX).value_or(0),
          .measures_overlap = arguments.toggle("overlap")};
}

std::vector<Option> parallel_options(std::string_view group) {
  return {{"parallel", Option::Kind::value, "SIZES",
           "Parallelism sizes of a training job, such as tp=8,pp=4,dp=16; also cp and ep", group},
          {"rank-order", Option::Kind::value, "LIST",
           "Order of the --parallel dimensions, innermost first (default tp,cp,ep,dp,pp)", group}};
}

std::optional<Parallelism> parse_parallel_flags(const Arguments& arguments) {
  std::optional<Parallelism> parallelism = arguments.parsed("parallel", parse_parallelism);
  if (const auto order = arguments.parsed("rank-order", parse_rank_order)) {
    if (!parallelism) {
      throw UsageError("--rank-order needs --parallel. Add --parallel, or remove --rank-order.");
    }
    parallelism->order = *order;
  }
  return parallelism;
}

Option overlap_option() {
  return {"overlap", Option::Kind::toggle, "",
          "Also measure how much of a call overlaps with simulated compute (a busy CPU thread)",
          "Timing and checking"};
}

std::vector<Option> run_options() {
  constexpr auto kList = Option::Kind::repeated;
  constexpr auto kValue = Option::Kind::value;
  constexpr auto kToggle = Option::Kind::toggle;
  constexpr std::string_view kWhat = "What to measure";
  constexpr std::string_view kHow = "Timing and checking";
  std::vector<Option> options{
      {"preset", kValue, "NAME", "Built-in settings: smoke, bringup, dashboard or soak", kWhat},
      {"collectives", kList, "LIST",
       "Names such as all_reduce, or a set: core (default), training, all", kWhat},
      {"ops", kList, "LIST", "Reductions: sum (default), mean, min, max, product, all", kWhat},
      {"dtypes", kList, "LIST",
       "Data types: float32 (default), float16, bfloat16, float64, int8, ..., all", kWhat},
      {"sizes", kList, "LIST",
       "Message sizes: a list (4K,1M) or a range (8:16M:x4, 1M:8M:+1M); default 8:16M, or 8:8G on "
       "GPUs",
       kWhat},
      {"groups", kList, "LIST",
       "Rank groups: world (default), node, rail, halves, block:K, stride:K, 0+2/1+3, tp, dp",
       kWhat},
      {"placement", kList, "WHERE", "Out-of-place or in-place buffers: out (default), in, both",
       kWhat},
      {"root", kList, "LIST", "Root ranks, numbered within the group, or all (default 0)", kWhat},
      {"skew", kList, "LIST", "How sizes differ between ranks: ramp (default), even, zipf, single",
       kWhat},
      {"strategies", kList, "LIST",
       "Ways to run a collective: all (default), padded, native, per_tensor, flat, bucketed, ...",
       kWhat},
      {"model", kValue, "MODEL",
       "Model for training patterns: resnet50 (default), gpt2, a .safetensors or .json file",
       kWhat},
      {"bucket-sizes", kList, "LIST", "Bucket sizes for grad_sync (default 1M,5M,25M,100M)", kWhat},
      {"misalign", kValue, "N", "Shift the buffers by N elements", kWhat},
      {"span", kValue, "SIZE",
       "Rotate the buffers through this much memory between calls, as nccl-tests does", kWhat},
      {"align-blocks", kToggle, "",
       "Round each rank's block down to a multiple of 16 bytes (always on for GPUs)", kWhat},
      {"graph", kToggle, "", "NCCL: capture the calls in CUDA graphs and replay them", kWhat},
      {"register", kToggle, "", "NCCL: use registered buffers", kWhat},
      {"symmetric", kToggle, "", "NCCL: register the buffers as a symmetric window", kWhat},
      {"dry-run", kToggle, "", "List the cases and their memory per rank, without running them",
       kWhat},
      {"timing", kValue, "MODE",
       "pipelined (back to back, like nccl-tests; default) or isolated (one by one, like OSU)",
       kHow},
      {"iters", kValue, "N", "Time exactly N calls (default: adaptive)", kHow},
      {"warmup", kValue, "N", "Run exactly N warm-up calls (default: adaptive)", kHow},
      {"precision", kValue, "PERCENT",
       "Stop a case when the 95% confidence interval of its median is within this (default 2%)",
       kHow},
      {"time-budget", kValue, "TIME",
       "Stop a case after about this long (default 15ms; 200ms on GPUs)", kHow},
      {"check", kValue, "WHEN", "Calls to check: ends (first and last; default), every, off", kHow},
      {"data", kValue, "KIND",
       "Test data: exact (no rounding; default), random, edge (extreme values)", kHow},
      {"edge-pass", kToggle, "", "Also check all_reduce with extreme values, for every op and type",
       kHow},
      {"duration", kValue, "TIME", "Repeat all cases with new data for this long, such as 8h",
       kHow},
  };
  append(options, parallel_options(kWhat));
  return options;
}

Arguments run_defaults() {
  Arguments defaults;
  for (const auto& [name, value] : std::initializer_list<std::pair<const char*, const char*>>{
           {"collectives", "core"},
           {"ops", "sum"},
           {"dtypes", "float32"},
           {"groups", "world"},
           {"placement", "out"},
           {"root", "0"},
           {"skew", "ramp"},
           {"model", "resnet50"},
           {"bucket-sizes", "1M,5M,25M,100M"},
           {"timing", "pipelined"},
           {"check", "ends"},
           {"data", "exact"}}) {
    defaults.set(name, {value});
  }
  return defaults;
}

RunSettings parse_run_settings(const Arguments& arguments) {
  RunSettings settings;
  parse_axes(arguments, settings);
  settings.model = std::make_shared<Model>(arguments.parsed("model", load_model).value_or(Model()));
  settings.parallelism = parse_parallel_flags(arguments);
  settings.data = one_name(arguments, "data", kDataKinds);
  settings.edge_pass = arguments.toggle("edge-pass") && settings.data != DataKind::edge;
  settings.misalign = arguments.whole_number("misalign", 0, kMiB).value_or(0);
  settings.pair_placements = arguments.toggle("pair-placements");
  settings.align_blocks = arguments.toggle("align-blocks");
  settings.graph = arguments.toggle("graph");
  settings.registration = parse_registration(arguments);
  settings.span_bytes = arguments.parsed("span", parse_bytes).value_or(0);
  settings.method = parse_method(arguments);
  settings.budget = arguments.parsed("time-budget", parse_duration);
  settings.repetition = {arguments.parsed("duration", parse_duration),
                         arguments.whole_number("passes", 1, UINT64_MAX)};
  settings.dry_run = arguments.toggle("dry-run");
  return settings;
}

}  // namespace collbench
