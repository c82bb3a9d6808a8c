#include "reporters/writers/workload.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "collectives/core/append.hpp"
#include "collectives/core/host_list.hpp"
#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"
#include "reporters/escape.hpp"
#include "reporters/writers/chart.hpp"
#include "reporters/writers/wording.hpp"

namespace collbench {
namespace {

/// A ratio of times above this is more than noise.
constexpr double kClearlyLonger = 1.25;

std::string with_commas(std::uint64_t number) {
  if (number < 1000) return std::to_string(number);
  return fmt::format("{},{:03}", with_commas(number / 1000), number % 1000);
}

/// Fills a table column by column, and leaves out those for which no row has a value.
template <class Item>
class TableOf {
 public:
  TableOf(std::string title, const std::vector<Item>& items) : items_(items) {
    table.title = std::move(title);
    table.rows.resize(items.size());
  }

  void add(Column column, const auto& field, const auto& format) {
    std::vector<std::string> cells;
    cells.reserve(items_.size());
    for (const Item& item : items_) cells.push_back(format(std::invoke(field, item)));
    if (std::ranges::count(cells, "-") == std::ssize(cells)) return;
    table.columns.push_back(std::move(column));
    for (std::size_t i = 0; i < cells.size(); ++i) table.rows[i].cells.push_back(cells[i]);
  }

  Table table;

 private:
  const std::vector<Item>& items_;
};

constexpr auto kAsText = [](const auto& value) { return fmt::format("{}", value); };

std::string against_the_job(double traced_us, double replayed_us) {
  const char* meaning =
      traced_us > kClearlyLonger * replayed_us
          ? "The cluster can do these calls faster. So the job's ranks wait for each other, or its "
            "other work slows the calls; 'collbench postmortem' on the traces looks for a slow "
            "rank."
      : replayed_us > kClearlyLonger * traced_us
          ? "These ranks are slower at these calls than those of the job were."
          : "The job's calls are as fast as this cluster allows.";
  return fmt::format("The job communicated for {}, which is {} of the time here. {}",
                     format_time(traced_us), format_percent(traced_us / replayed_us), meaning);
}

Table step_table(const WorkloadSummary& workload) {
  Table table{.title = "Training step"};
  std::string what = workload.name;
  if (workload.parameters) {
    what += fmt::format(", {} parameters", with_commas(*workload.parameters));
  }
  what += ", on " + counted(std::size_t(workload.world_size), "rank");
  if (workload.parallel) what += " with " + *workload.parallel;
  table.notes.push_back(fmt::format("{}. Its buffers take {} on a rank.", what,
                                    format_bytes(workload.memory_per_rank_bytes)));
  if (workload.step_us) {
    table.notes.push_back(
        fmt::format("A step {} {}, and a rank communicates for {} of that.",
                    workload.times == WorkloadTimes::predicted ? "would take" : "takes",
                    format_time(workload.step_us), format_time(workload.communication_us)));
  }
  if (workload.traced_step_us) {
    table.notes.push_back(
        fmt::format("The job's step took {}.", format_time(workload.traced_step_us)));
  }
  if (workload.traced_communication_us && workload.communication_us > 0.0) {
    table.notes.push_back(
        against_the_job(*workload.traced_communication_us, workload.communication_us.value_or(1)));
  }
  return table;
}

Table groups_table(const WorkloadSummary& workload) {
  TableOf groups("By kind of parallelism", workload.groups);
  groups.add({"group", false}, &WorkloadGroups::name, kAsText);
  groups.add({"groups"}, &WorkloadGroups::count, kAsText);
  groups.add({"ranks"}, &WorkloadGroups::size, kAsText);
  groups.add({"calls"}, &WorkloadGroups::calls, kAsText);
  groups.add({"size"}, &WorkloadGroups::bytes, format_bytes);
  groups.add({"time"}, &WorkloadGroups::time_us, format_time);
  groups.add({"share"}, &WorkloadGroups::share, format_percent);
  groups.add({"in the job"}, &WorkloadGroups::traced_us, format_time);
  return std::move(groups.table);
}

Table calls_table(const WorkloadSummary& workload, TableUnits units) {
  const auto bandwidth = [&](std::optional<double> gbytes_s) { return units.bandwidth(gbytes_s); };
  TableOf calls("By call", workload.calls);
  calls.add({"collective", false}, &WorkloadCall::collective, kAsText);
  calls.add({"group", false}, &WorkloadCall::group, kAsText);
  calls.add({"type", false}, &WorkloadCall::dtype, [](auto& type) { return type.value_or("-"); });
  calls.add({"size"}, &WorkloadCall::bytes, format_bytes);
  calls.add({"calls"}, &WorkloadCall::per_step, kAsText);
  calls.add({"each"}, &WorkloadCall::time_us, format_time);
  calls.add({"in the job"}, &WorkloadCall::traced_us, format_time);
  calls.add({"share"}, &WorkloadCall::share, format_percent);
  calls.add({"busbw"}, &WorkloadCall::busbw_gbytes_s, bandwidth);
  calls.add({"alone"}, &WorkloadCall::alone_busbw_gbytes_s, bandwidth);
  calls.add({"overlap"}, &WorkloadCall::overlap, format_percent);
  for (std::size_t i = 0; i < workload.calls.size(); ++i) {
    const WorkloadCall& call = workload.calls[i];
    if (!call.extrapolation) continue;
    calls.table.rows[i].tone = Tone::warning;
    calls.table.rows[i].notes = {"extrapolated " + *call.extrapolation};
  }
  if (workload.times == WorkloadTimes::measured) {
    calls.table.notes = {fmt::format(
        "Bus bandwidth{}, in the step and alone. It is lower in the step if a call shares "
        "links with others, or waits for a late rank.",
        units.in_gbytes_s())};
  }
  return std::move(calls.table);
}

Table slowest_table(const WorkloadSummary& workload) {
  Table table{.title = "The slowest groups",
              .columns = {{"group", false}, {"calls alone"}, {"other groups"}, {"hosts", false}}};
  for (const WorkloadGroups& groups : workload.groups) {
    if (!groups.slowest) continue;
    const SlowestGroup& group = *groups.slowest;
    table.rows.push_back(
        {{fmt::format("{} with {}", groups.name, some_ranks(group.ranks)),
          format_time(group.time_us), format_time(group.others_us), host_list(group.hosts)},
         group.time_us > kClearlyLonger * group.others_us ? Tone::warning : Tone::plain});
  }
  return table;
}

}  // namespace

std::string describe_step(const WorkloadSummary& workload) {
  if (workload.step_us) {
    return fmt::format("a step {} {}",
                       workload.times == WorkloadTimes::predicted ? "would take" : "takes",
                       format_time(workload.step_us));
  }
  std::uint64_t calls = 0;
  for (const WorkloadGroups& groups : workload.groups) calls += groups.calls;
  return "a step has " + counted(calls, "call");
}

std::vector<Table> workload_tables(const WorkloadSummary& workload, TableUnits units) {
  return {step_table(workload),
          groups_table(workload),
          calls_table(workload, units),
          slowest_table(workload),
          {.title = "Assumptions", .notes = workload.assumptions}};
}

std::vector<Table> brief_workload_tables(const WorkloadSummary& workload) {
  Table slowest = slowest_table(workload);
  std::erase_if(slowest.rows, [](const Row& row) { return row.tone == Tone::plain; });
  Table step = step_table(workload);
  const auto guesses = std::ranges::count_if(
      workload.calls, [](const WorkloadCall& call) { return call.extrapolation.has_value(); });
  if (guesses > 0) {
    step.notes.push_back(fmt::format("The times of {} of the {} kinds of call are extrapolated.",
                                     guesses, workload.calls.size()));
  }
  return {std::move(step),
          groups_table(workload),
          std::move(slowest),
          {.title = "Assumptions", .notes = workload.assumptions}};
}

std::string workload_timeline_html(const WorkloadSummary& workload) {
  constexpr double kLeft = 130;
  constexpr double kWidth = 940;
  constexpr double kLaneHeight = 26;
  constexpr double kMostTicks = 10;
  double end_us = 0;
  for (const WorkloadSpan& span : workload.timeline) {
    end_us = std::max(end_us, span.start_us + span.duration_us);
  }
  if (end_us <= 0 || !std::isfinite(end_us)) return {};
  std::vector<std::string> lanes;
  std::vector<std::string> collectives;
  const auto place_in = [](std::vector<std::string>& names, const std::string& name) {
    append_once(names, name);
    return std::size_t(std::ranges::find(names, name) - names.begin());
  };
  std::string shapes;
  for (const WorkloadSpan& span : workload.timeline) {
    // A gap at its end shows where the next call begins.
    const double width = kWidth * span.duration_us / end_us;
    shapes += fmt::format(
        R"(<rect class="s{}" x="{:.1f}" y="{}" width="{:.1f}" height="{}"><title>{}{}: {}</title></rect>)",
        place_in(collectives, span.collective) % kSeriesColours,
        kLeft + kWidth * span.start_us / end_us,
        kLaneHeight * double(place_in(lanes, span.group)) + 3,
        std::max(width > 4 ? width - 1.5 : width, 0.5), kLaneHeight - 6,
        escape_markup(span.collective), span.calls > 1 ? fmt::format(" x {}", span.calls) : "",
        format_time(span.duration_us));
  }
  const double bottom = kLaneHeight * double(lanes.size());
  std::string axes;
  for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
    axes += fmt::format(
        R"(<text x="{}" y="{}" text-anchor="end">{}</text>)", kLeft - 8,
        kLaneHeight * double(lane) + 17,
        escape_markup(lanes[lane].empty() ? "compute" : first_characters(lanes[lane], 20)));
  }
  const double step_us = round_up(end_us / kMostTicks);
  for (int tick = 0; tick <= kMostTicks && tick * step_us <= end_us; ++tick) {
    axes += fmt::format(
        R"(<path class="grid" d="M{0} 0V{1}"/><text x="{0}" y="{2}" text-anchor="middle">{3}</text>)",
        kLeft + kWidth * tick * step_us / end_us, bottom, bottom + 14,
        tick == 0 ? "0" : format_time(tick * step_us));
  }
  std::string legend;
  for (std::size_t i = 0; i < collectives.size(); ++i) {
    legend += fmt::format(R"(<span><b class="s{}"></b>{}</span>)", i % kSeriesColours,
                          escape_markup(collectives[i]));
  }
  return fmt::format(
      "<h2>Timeline</h2><p class=\"soft\">The calls of rank 0 in one pass, by group. Hover over a "
      "call for its time.</p><p class=\"legend\">{}</p>"
      "<svg class=\"timeline\" viewBox=\"0 0 {} {}\" role=\"img\">{}{}</svg>\n",
      legend, kLeft + kWidth + 40, bottom + 20, axes, shapes);
}

}  // namespace collbench
