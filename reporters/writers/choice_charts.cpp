#include "reporters/writers/choice_charts.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "reporters/writers/chart.hpp"
#include "reporters/writers/wording.hpp"

namespace collbench {
namespace {

void add_point(Chart& chart, std::size_t style, const std::string& line, std::uint64_t bytes,
               double y) {
  chart.line(line, style)
      .points.push_back(
          {.x = static_cast<double>(bytes),
           .y = y,
           .tip = fmt::format(
               "{}, {}: {}", line, format_nominal_size(bytes),
               chart.y_axis == YAxis::time_us ? format_time(y) : fmt::format("{:.2f}x", y))});
}

}  // namespace

std::string side_by_side_charts_html(const SideBySide& sides,
                                     std::span<const SideBySideCase> sweep) {
  Chart time{.title = "Time per call", .y_axis = YAxis::time_us, .logarithmic = true};
  Chart ratio{.title = "Time relative to the fastest"};
  for (const SideBySideCase& one : sweep) {
    const auto winner = std::ranges::find(one.times, one.winner, &SideTime::value);
    for (const SideTime& side : one.times) {
      const auto style = static_cast<std::size_t>(std::ranges::find(sides.values, side.value) -
                                                  sides.values.begin());
      add_point(time, style, side.value, one.bytes.value_or(0), side.time_us);
      if (winner == one.times.end()) continue;
      add_point(ratio, style, side.value, one.bytes.value_or(0), side.time_us / winner->time_us);
    }
  }
  return charts_html({std::move(time), std::move(ratio)});
}

std::string tuning_charts_html(std::span<const TunedCase* const> sweep) {
  Chart gain{.title = "Confirmed speed-up over the default"};
  Chart all{.title = "Speed of each algorithm relative to the default"};
  for (const TunedCase* tuned : sweep) {
    if (tuned->candidates.empty() || !tuned->candidates.front().time_us) continue;
    add_point(gain, 0, "recommended", tuned->bytes,
              tuned->recommended ? tuned->speedup.value_or(1) : 1);
    gain.series.front().points.back().tip +=
        " with " + tuned->recommended.value_or(kDefaultAlgorithm);
    for (std::size_t i = 0; i < tuned->candidates.size(); ++i) {
      const Candidate& one = tuned->candidates[i];
      if (!one.time_us) continue;
      add_point(all, i + 1, one.algorithm, tuned->bytes,
                *tuned->candidates.front().time_us / *one.time_us);
    }
  }
  if (std::ranges::none_of(sweep,
                           [](const TunedCase* tuned) { return tuned->recommended.has_value(); })) {
    gain.series.clear();
  }
  return charts_html({std::move(gain), std::move(all)});
}

}  // namespace collbench
