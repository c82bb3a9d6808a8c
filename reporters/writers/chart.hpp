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
  std::string name;
  std::size_t style = 0;
  std::vector<ChartPoint> points;
};

/// A vertical line.
struct ChartMark {
  enum class Kind : std::uint8_t { slower, faster, environment };
  Kind kind;
  double x = 0;
  std::string tip;
};

enum class XAxis : std::uint8_t { bytes, unix_time_s, position };

enum class YAxis : std::uint8_t { number, time_us, gbytes_s };

struct Chart {
  std::string title;
  XAxis x_axis = XAxis::bytes;
  YAxis y_axis = YAxis::number;
  bool logarithmic = false;  // the y axis; otherwise it starts at 0
  std::vector<ChartSeries> series;
  std::vector<ChartMark> marks;

  /// The series of that name, which is added if it is new.
  ChartSeries& line(const std::string& name, std::size_t style);
};

/// The least of 1, 2 or 5 times a power of ten that is not under the value: a step for an axis.
double round_up(double value);

/// Line charts in SVG, side by side under one legend. One whose points do not span its x axis is
/// left out.
std::string charts_html(std::vector<Chart> charts);

}  // namespace collbench
