#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace collbench {

/// The page's style has a colour for each, as the classes s0, s1 and so on.
inline constexpr std::size_t kSeriesColours = 8;

struct ChartPoint {
  double x = 0;
  double y = 0;
  std::optional<double> low, high;  // the interval around y
  bool failed = false;
  std::string tip;
};

struct ChartSeries {
  std::size_t style = 0;
  std::vector<ChartPoint> points;
};

enum class XAxis : std::uint8_t { bytes, unix_time_s, position };

struct Chart {
  std::string title;
  XAxis x_axis = XAxis::bytes;
  bool logarithmic = false;  // the y axis; otherwise it starts at 0
  std::vector<ChartSeries> series;
};

/// A <figure> with a line chart in SVG, or nothing when its points do not span the x axis.
std::string chart_html(Chart chart);

/// The names of the styles 0, 1 and so on; nothing for a single one.
std::string legend_html(const std::vector<std::string>& names);

}  // namespace collbench
