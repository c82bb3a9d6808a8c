#include "collectives/workloads/plan/plan.hpp"

#include <algorithm>
#include <numeric>

#include "collectives/core/text.hpp"

namespace collbench {
namespace {

[[noreturn]] void reject_huge_plan() {
  throw UsageError("the plan has over a million cases. Use fewer sizes, types, ops or roots.");
}

/// Replaces each case by one for each value.
template <class Values, class Assign>
void vary(std::vector<Case>& cases, const Values& values, const Assign& assign) {
  if (cases.size() * values.size() > kMostCases) reject_huge_plan();
  std::vector<Case> varied;
  varied.reserve(cases.size() * values.size());
  for (const Case& base : cases) {
    for (const auto& value : values) assign(varied.emplace_back(base), value);
  }
  cases = std::move(varied);
}

struct Strategy {
  std::string_view name;
  std::uint64_t bucket_bytes = 0;
};

class Planner {
 public:
  Planner(const RunSettings& settings, const Cluster& cluster)
      : settings_(settings), cluster_(cluster), types_(settings.types), sizes_(settings.sizes) {
    for (const DataType type : {DataType::float8_e4m3, DataType::float8_e5m2}) {
      const bool listed = std::ranges::find(types_, type) != types_.end();
      if (settings.all_types && cluster.backend.uses_gpus && !listed) types_.push_back(type);
    }
    if (sizes_.empty()) sizes_ = parse_sizes(cluster.backend.uses_gpus ? "8:8G" : "8:16M");
    std::ranges::sort(sizes_, {},
                      [](const Size& size) { return std::pair(size.bytes, size.from_range); });
  }

  void add_layout(Plan& plan, const Layout& layout) const {
    plan.layouts.push_back(layout);
    for (const Collective* collective : settings_.collectives) {
      for (const Case& sweep : sweeps_of(*collective, layout)) add_sweep(plan, sweep);
    }
  }

  /// At two sizes, as libraries reduce small and large messages with different code. It comes last,
  /// so that a table that is cut short keeps the sweeps that were asked for.
  void add_edge_pass(Plan& plan) const {
    const auto found = std::ranges::find(settings_.collectives, "all_reduce", &Collective::name);
    if (found == settings_.collectives.end()) return;
    std::vector<Case> cases{base_case(**found)};
    cases.front().data = DataKind::edge;
    vary(cases, kReduceOps, [](Case& it, const auto& op) { it.op = op.value; });
    vary(cases, std::span(kDataTypes).first(kTypesOfEveryBackend),
         [](Case& it, const auto& type) { it.type = type.value; });
    vary(cases, std::array{4 * kKiB, 4 * kMiB}, [](Case& it, auto bytes) { it.bytes = bytes; });
    for (std::size_t layout = 0; layout < plan.layouts.size(); ++layout) {
      for (const Case& it : cases) plan.cases.push_back({it, layout});
    }
  }

 private:
  /// Every case but for its size.
  std::vector<Case> sweeps_of(const Collective& collective, const Layout& layout) const {
    std::vector<Case> cases{base_case(collective)};
    if (collective.takes(kOp)) vary(cases, settings_.ops, [](Case& it, auto op) { it.op = op; });
    if (collective.takes(kType)) vary(cases, types_, [](Case& it, auto type) { it.type = type; });
    if (collective.takes(kPlacement) && !settings_.pair_placements) {
      vary(cases, settings_.placements, [](Case& it, bool in_place) { it.in_place = in_place; });
    }
    if (collective.takes(kRoot)) {
      vary(cases, roots(layout), [](Case& it, int root) { it.root = root; });
    }
    if (collective.takes(kSkew)) {
      vary(cases, settings_.skews, [](Case& it, Skew skew) { it.skew = skew; });
    }
    if (!collective.strategies.empty()) {
      vary(cases, strategies(collective), [](Case& it, const Strategy& strategy) {
        it.strategy = strategy.name;
        it.bucket_bytes = strategy.bucket_bytes;
      });
    }
    for (Case& it : cases) {
      const bool rounds = settings_.data != DataKind::random || info(it.type).is_float();
      if (it.op && rounds) it.data = settings_.data;
    }
    return cases;
  }

  Case base_case(const Collective& collective) const {
    return {.collective = &collective,
            .op = collective.takes(kAlwaysMean) ? std::optional(ReduceOp::mean) : std::nullopt,
            .in_place = collective.takes(kAlwaysInPlace),
            .model = collective.takes(kModel) ? settings_.model.get() : nullptr,
            .misalign = collective.takes(kType) ? settings_.misalign : 0,
            .align_blocks = settings_.align_blocks || cluster_.backend.uses_gpus,
            .graph = settings_.graph && !collective.takes(kWaitsOnHost),
            .registration = settings_.registration};
  }

  std::vector<int> roots(const Layout& layout) const {
    std::size_t smallest = SIZE_MAX;
    for (const std::vector<int>& group : layout.groups) smallest = std::min(smallest, group.size());
    for (const int root : settings_.roots) {
      if (static_cast<std::size_t>(root) < smallest) continue;
      throw UsageError(
          "--root {} is outside a group of {} in the layout {}. Roots are numbered from 0 within "
          "each group.",
          root, counted(smallest, "rank"), layout.name);
    }
    std::vector<int> all(smallest);
    std::iota(all.begin(), all.end(), 0);
    return settings_.roots.empty() ? all : settings_.roots;
  }

  /// The chosen ones; or all, for a collective that has none of those.
  std::vector<Strategy> strategies(const Collective& collective) const {
    const auto chosen = [&](std::string_view name) {
      return std::ranges::find(settings_.strategies, name) != settings_.strategies.end();
    };
    const bool restricted = std::ranges::any_of(collective.strategies, chosen);
    std::vector<Strategy> all;
    for (const std::string_view name : collective.strategies) {
      if (restricted && !chosen(name)) continue;
      for (const std::uint64_t bytes :
           name == "bucketed" ? settings_.bucket_sizes : std::vector<std::uint64_t>{0}) {
        all.push_back({name, bytes});
      }
    }
    return all;
  }

  void add_sweep(Plan& plan, Case the_case) const {
    const Collective& collective = *the_case.collective;
    const Layout& layout = plan.layouts.back();
    const int ranks = largest_group(layout);
    const std::vector<Size> unsized(1);
    std::optional<std::uint64_t> last_bytes;
    for (const Size& size : collective.takes(kSize) ? sizes_ : unsized) {
      if (size.from_range && size.bytes > collective.largest_bytes) continue;
      the_case.bytes = size.bytes;
      if (collective.extent != nullptr) the_case.bytes = collective.extent(the_case, ranks).bytes;
      if (the_case.bytes == last_bytes) continue;
      // Default sizes that do not fit a GPU are left out, and are not listed as skipped.
      const bool by_default = last_bytes && settings_.sizes.empty() && cluster_.backend.uses_gpus;
      if (by_default && reason_to_skip(the_case, layout, settings_.method.check, cluster_)) return;
      if (plan.cases.size() >= kMostCases) reject_huge_plan();
      plan.cases.push_back({with_slots(the_case, layout), plan.layouts.size() - 1});
      if (settings_.pair_placements && collective.takes(kPlacement)) {
        plan.cases.push_back(plan.cases.back());
        plan.cases.back().what.in_place = true;
      }
      last_bytes = the_case.bytes;
    }
  }

  /// As many as fit in the span and in the memory. More than one for each call would go unused.
  Case with_slots(Case the_case, const Layout& layout) const {
    const Method& method = settings_.method;
    const bool can_move = the_case.collective->takes(kType) && the_case.collective->takes(kSize);
    if (!can_move || method.check == CheckMode::every) return the_case;
    the_case.slots =
        std::clamp<std::uint64_t>(settings_.span_bytes / std::max<std::uint64_t>(the_case.bytes, 1),
                                  1, method.iterations.value_or(kMostCalls));
    while (the_case.slots > 1 && reason_to_skip(the_case, layout, method.check, cluster_)) {
      the_case.slots /= 2;
    }
    return the_case;
  }

  const RunSettings& settings_;
  const Cluster& cluster_;
  std::vector<DataType> types_;
  std::vector<Size> sizes_;
};

void refuse_what_needs_nccl(const RunSettings& settings, const Capabilities& backend) {
  const auto refuse = [](std::string_view flag) {
    throw UsageError("{} needs the NCCL backend. Remove it, or use --backend nccl.", flag);
  };
  if (settings.graph && !backend.has_graphs) refuse("--graph (nccl-tests' -G)");
  if (backend.registers_buffers) return;
  if (settings.registration == Registration::local) refuse("--register (nccl-tests' -R)");
  if (settings.registration == Registration::symmetric) refuse("--symmetric (nccl-tests' -R 2)");
}

}  // namespace

Plan make_plan(const RunSettings& settings, const Cluster& cluster) {
  refuse_what_needs_nccl(settings, cluster.backend);
  if (settings.parallelism) {
    RankGrid::require_fit(*settings.parallelism, int(cluster.host_of_rank.size()));
  }
  if (settings.graph && settings.method.measures_overlap) {
    throw UsageError("--graph and --overlap cannot be used together. Remove one of them.");
  }
  Plan plan{.method = settings.method};
  plan.method.budget =
      settings.budget.value_or(cluster.backend.uses_gpus ? Seconds(0.2) : Method().budget);
  const Planner planner(settings, cluster);
  for (const LayoutSpec& spec : settings.layouts) {
    planner.add_layout(plan, resolve_layout(spec, cluster.host_of_rank, settings.parallelism));
  }
  if (settings.edge_pass) planner.add_edge_pass(plan);
  if (plan.cases.empty()) {
    throw UsageError(
        "there is nothing to run, because all_gather_object supports sizes up to 16M. Use smaller "
        "--sizes.");
  }
  return plan;
}

std::optional<std::string> reason_to_skip(const Case& the_case, const Layout& layout,
                                          CheckMode check, const Cluster& cluster) {
  const Collective& collective = *the_case.collective;
  if (the_case.bytes > collective.largest_bytes) {
    return fmt::format("{} supports sizes up to {}", collective.name,
                       format_bytes(collective.largest_bytes));
  }
  const Footprint buffers = footprint(the_case, largest_group(layout), check);
  // MPI and Gloo may allocate as much again as the largest buffer during a call.
  const std::uint64_t needed =
      buffers.total_bytes + (cluster.backend.uses_gpus ? 0 : buffers.largest_buffer_bytes);
  if (needed <= cluster.memory_per_rank_bytes) return std::nullopt;
  return fmt::format("it needs {} of memory per rank, but {} only {} free for each of its ranks",
                     format_bytes(needed),
                     cluster.backend.uses_gpus ? "the smallest GPU has" : "a host has",
                     format_bytes(cluster.memory_per_rank_bytes));
}

}  // namespace collbench
