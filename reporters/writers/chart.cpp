#include "reporters/writers/chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

#include "collectives/core/figures.hpp"
#include "collectives/core/units.hpp"
#include "reporters/escape.hpp"

namespace collbench {
namespace {

constexpr double kWidth = 520;
constexpr double kHeight = 260;
constexpr double kLeft = 66;
constexpr double kRight = kWidth - 30;
constexpr double kTop = 12;
constexpr double kBottom = kHeight - 26;
constexpr double kMostTicks = 6;
constexpr std::size_t kMostMarkers = 80;

struct Range {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();

  void include(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
};

struct Axis {
  Range range;
  bool logarithmic = false;
  std::vector<std::pair<double, std::string>> ticks;

  /// From 0 to 1.
  double place(double value) const {
    if (range.high <= range.low) return 0.5;
    value = std::clamp(value, range.low, range.high);
    if (logarithmic) return std::log(value / range.low) / std::log(range.high / range.low);
    return (value - range.low) / (range.high - range.low);
  }

  /// A tick at each multiple of the step in the range, or at each such power of 2.
  void mark_every(double step, const auto& text) {
    const double low = logarithmic ? std::log2(range.low) : range.low;
    const double high = logarithmic ? std::log2(range.high) : range.high;
    const double first = std::ceil(low / step - 1e-9);
    for (int i = 0; i <= 2 * kMostTicks && first + i <= high / step + 1e-9; ++i) {
      const double value = logarithmic ? std::exp2((first + i) * step) : (first + i) * step;
      ticks.emplace_back(value, text(value));
    }
  }
};

std::string number_text(double value) {
  if (value > 999e3) return fmt::format("{:g}M", value / 1e6);
  return value > 9999 ? fmt::format("{:g}k", value / 1e3) : fmt::format("{:g}", std::abs(value));
}

Axis value_axis(YAxis kind, Range range, bool logarithmic) {
  const auto text = [kind](double value) {
    if (kind == YAxis::number || value == 0) return number_text(value);
    return kind == YAxis::time_us ? format_time(value) : format_speed(value);
  };
  // Less than a decade has too few round numbers for a logarithmic scale.
  if (!logarithmic || range.high < 10 * range.low) {
    const double step = round_up(range.high / kMostTicks);
    Axis axis{{0, std::ceil(range.high / step) * step}};
    axis.mark_every(step, text);
    return axis;
  }
  const double low = std::floor(std::log10(range.low));
  Axis axis{{std::pow(10, low), round_up(range.high)}, true};
  const double decades = std::ceil((std::log10(axis.range.high) - low) / kMostTicks);
  axis.mark_every(decades * std::log2(10), text);
  return axis;
}

Axis size_axis(Range range) {
  const auto text = [](double bytes) {
    return format_bytes(static_cast<std::uint64_t>(std::round(bytes)));
  };
  Axis axis{range, true};
  axis.mark_every(std::max(1.0, std::ceil(std::log2(range.high / range.low) / kMostTicks)), text);
  if (axis.ticks.size() < 2) {
    axis.ticks = {{range.low, text(range.low)}, {range.high, text(range.high)}};
  }
  return axis;
}

Axis time_axis(Range range) {
  constexpr double kDay = 86400;
  constexpr std::array<double, 9> kSteps{1, 5, 15, 60, 300, 900, 3600, 3 * 3600, 6 * 3600};
  const double wanted = (range.high - range.low) / (kMostTicks - 1);
  const auto* const short_step = std::ranges::lower_bound(kSteps, wanted);
  const double step = short_step != kSteps.end() ? *short_step : std::ceil(wanted / kDay) * kDay;
  Axis axis{range};
  axis.mark_every(step, [step](double time_s) {
    const std::string utc =
        format_utc(std::chrono::system_clock::from_time_t(static_cast<std::time_t>(time_s)));
    return step >= kDay ? utc.substr(0, 10) : utc.substr(11, step < 60 ? 8 : 5);
  });
  return axis;
}

Axis x_axis(XAxis kind, Range range) {
  if (kind == XAxis::bytes) return size_axis(range);
  if (kind == XAxis::unix_time_s) return time_axis(range);
  Axis axis{range};
  axis.mark_every(round_up(std::max(1.0, (range.high - range.low) / kMostTicks)), number_text);
  return axis;
}

struct Plot {
  Axis x_axis;
  Axis y_axis;

  double x(double value) const { return kLeft + x_axis.place(value) * (kRight - kLeft); }
  double y(double value) const { return kBottom - y_axis.place(value) * (kBottom - kTop); }
  std::string at(double x_value, double y_value) const {
    return fmt::format("{:.1f},{:.1f} ", x(x_value), y(y_value));
  }
};

std::string grid_svg(const Plot& plot) {
  std::string lines, labels;
  for (const auto& [value, text] : plot.x_axis.ticks) {
    lines += fmt::format("M{:.1f} {}V{}", plot.x(value), kTop, kBottom);
    labels += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)",
                          plot.x(value), kBottom + 18, text);
  }
  for (const auto& [value, text] : plot.y_axis.ticks) {
    lines += fmt::format("M{} {:.1f}H{}", kLeft, plot.y(value), kRight);
    labels += fmt::format(R"(<text x="{}" y="{:.1f}" text-anchor="end">{}</text>)", kLeft - 8,
                          plot.y(value) + 4, text);
  }
  return fmt::format(R"(<path class="grid" d="{}"/>{})", lines, labels);
}

bool drawable(double value) { return value > 1e-30 && value < 1e19; }

double bound_or_value(std::optional<double> bound, double value) {
  return bound && drawable(*bound) ? *bound : value;
}

std::string style_classes(std::size_t style) {
  return fmt::format("s{}{}", style % kSeriesColours,
                     style / kSeriesColours % 2 == 1 ? " dashed" : "");
}

/// A long line has no band and no markers, and only the first of several failures gets a ring.
std::string series_svg(const Plot& plot, const ChartSeries& series) {
  const bool is_long = series.points.size() > kMostMarkers;
  std::string line, upper, lower, markers;
  bool follows_a_failure = false;
  for (const ChartPoint& point : series.points) {
    line += plot.at(point.x, point.y);
    const bool begins_to_fail = !std::exchange(follows_a_failure, point.failed) && point.failed;
    if (is_long && !begins_to_fail) continue;
    upper += plot.at(point.x, bound_or_value(point.high, point.y));
    lower.insert(0, plot.at(point.x, bound_or_value(point.low, point.y)));
    markers += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" {}><title>{}</title></circle>)",
                           plot.x(point.x), plot.y(point.y),
                           point.failed ? R"(r="5" class="failed")" : R"(r="2.5")",
                           escape_markup(point.tip));
  }
  const std::string band = is_long ? "" : fmt::format(R"(<polygon points="{}{}"/>)", upper, lower);
  return fmt::format(R"(<g class="{}{}">{}<polyline points="{}"/>{}</g>)",
                     style_classes(series.style), is_long ? " long" : "", band, line, markers);
}

std::string mark_svg(const Plot& plot, const ChartMark& mark) {
  constexpr std::array kClasses{"slower", "faster", "environment"};
  // Steps have a flag at the top and changes one at the bottom, so that both show on one day.
  const bool is_step = mark.kind != ChartMark::Kind::environment;
  return fmt::format(
      R"(<path class="mark {}" d="M{:.1f} {}V{}l-5 {}h10l-5 {}"><title>{}</title></path>)",
      kClasses.at(static_cast<std::size_t>(mark.kind)), plot.x(mark.x), is_step ? kBottom : kTop,
      is_step ? kTop : kBottom, is_step ? -8 : 7, is_step ? 8 : -7, escape_markup(mark.tip));
}

std::string chart_html(Chart chart) {
  Range xs, ys;
  for (ChartSeries& series : chart.series) {
    std::erase_if(series.points, [](const auto& at) { return !drawable(at.x) || !drawable(at.y); });
    std::ranges::stable_sort(series.points, {}, &ChartPoint::x);
    for (const ChartPoint& point : series.points) {
      xs.include(point.x);
      ys.include(point.y);
    }
  }
  if (xs.high <= xs.low) return {};
  const Plot plot{x_axis(chart.x_axis, xs), value_axis(chart.y_axis, ys, chart.logarithmic)};
  std::string svg = grid_svg(plot);
  for (const ChartMark& mark : chart.marks) svg += mark_svg(plot, mark);
  for (const ChartSeries& series : chart.series) svg += series_svg(plot, series);
  return fmt::format(R"(<figure><figcaption>{0}</figcaption>)"
                     R"(<svg class="chart" viewBox="0 0 {1} {2}" role="img" aria-label="{0}">)"
                     "{3}</svg></figure>\n",
                     escape_markup(chart.title), kWidth, kHeight, svg);
}

}  // namespace

double round_up(double value) {
  const double decade = std::pow(10, std::floor(std::log10(value)));
  for (const double factor : {1, 2, 5}) {
    if (factor * decade >= value * (1 - 1e-9)) return factor * decade;
  }
  return 10 * decade;
}

ChartSeries& Chart::line(const std::string& name, std::size_t style) {
  const auto found = std::ranges::find(series, name, &ChartSeries::name);
  return found != series.end() ? *found : series.emplace_back(ChartSeries{name, style});
}

std::string charts_html(std::vector<Chart> charts) {
  std::map<std::size_t, std::string> names;
  std::string figures, legend;
  for (Chart& chart : charts) {
    for (const ChartSeries& series : chart.series) {
      if (!series.name.empty()) names.emplace(series.style, series.name);
    }
    figures += chart_html(std::move(chart));
  }
  if (figures.empty()) return {};
  for (const auto& [style, name] : names) {
    legend += fmt::format(R"(<span><i class="{}"></i>{}</span>)", style_classes(style),
                          escape_markup(name));
  }
  if (!legend.empty()) legend = fmt::format("<p class=\"legend\">{}</p>\n", legend);
  return fmt::format("{}<div class=\"charts\">{}</div>\n", legend, figures);
}

}  // namespace collbench
