#include "tool/commands/run/dry_run.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "collectives/core/figures.hpp"
#include "collectives/core/text.hpp"
#include "reporters/writers/plain_text.hpp"

namespace collbench {

std::string describe_plan(const Plan& plan, const Cluster& cluster, std::string_view backend,
                          const Format* format, std::optional<Seconds> duration) {
  const bool as_json = format == &format_named("json");
  const std::size_t ranks = cluster.host_of_rank.size();
  const auto hosts = static_cast<std::size_t>(std::ranges::max(cluster.host_of_rank)) + 1;
  nlohmann::ordered_json cases = nlohmann::ordered_json::array();
  std::string table = fmt::format("{:>15}  case\n", "memory per rank");
  std::uint64_t most_bytes = 0;
  std::size_t skipped = 0;
  for (const PlannedCase& planned : plan.cases) {
    const Layout& layout = plan.layouts[planned.layout];
    const std::string id = case_id(key_of(planned.what, layout.name));
    const std::uint64_t bytes =
        footprint(planned.what, largest_group(layout), plan.method.check).total_bytes;
    const auto reason = reason_to_skip(planned.what, layout, plan.method.check, cluster);
    if (!reason) most_bytes = std::max(most_bytes, bytes);
    skipped += reason ? 1 : 0;
    if (as_json) {
      cases.push_back({{"case_id", id}, {"memory_per_rank_bytes", bytes}});
      if (reason) cases.back()["skip_reason"] = *reason;
    } else {
      table += fmt::format("{:>15}  {}{}\n", format_bytes(bytes), id,
                           reason ? ", skipped: " + *reason : "");
    }
  }
  if (!as_json) {
    const std::string estimate =
        duration
            ? fmt::format("Estimated duration: about {}, at typical speeds and without start-up.\n",
                          format_estimate(*duration))
            : "";
    const std::string totals =
        fmt::format("{} on {}, with {} on {}; at most {} of memory per rank. Nothing was run.",
                    counted(plan.cases.size(), "case"), backend, counted(ranks, "rank"),
                    counted(hosts, "host"), format_bytes(most_bytes));
    if (format != &format_named("summary")) return table + "\n" + estimate + totals + "\n";
    const std::string skips = skipped == 0
                                  ? ""
                                  : fmt::format("{} would be skipped; --format console says why.\n",
                                                counted(skipped, "case"));
    return skips + estimate + wrapped(totals, 0, 2);
  }
  nlohmann::ordered_json whole{{"backend", backend},
                               {"world_size", ranks},
                               {"hosts", hosts},
                               {"memory_per_rank_bytes", most_bytes},
                               {"cases", std::move(cases)}};
  if (duration) whole["estimated_duration_s"] = duration->count();
  return whole.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

}  // namespace collbench
