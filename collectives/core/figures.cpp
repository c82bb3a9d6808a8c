#include "collectives/core/figures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace collbench {
namespace {

/// With this many significant digits, but never as "1e+03".
std::string with_unit(double number, int digits, std::string_view unit) {
  const bool is_long = number >= std::pow(10.0, digits) - 0.5 && number < 1e12;
  return is_long ? fmt::format("{:.0f} {}", number, unit)
                 : fmt::format("{:.{}g} {}", number, digits, unit);
}

}  // namespace

std::string format_time(std::optional<double> time_us) {
  if (!time_us || !std::isfinite(*time_us)) return "-";
  if (*time_us < 999.5) return with_unit(*time_us, 3, "us");
  if (*time_us < 999.5e3) return with_unit(*time_us / 1e3, 3, "ms");
  if (*time_us < 100e6) return fmt::format("{:.2f} s", *time_us / 1e6);
  return with_unit(*time_us / 1e6, 3, "s");
}

std::string format_speed(std::optional<double> gbytes_s, int digits) {
  if (!gbytes_s || !std::isfinite(*gbytes_s)) return "-";
  if (*gbytes_s >= 0.9995 || *gbytes_s <= 0) return with_unit(*gbytes_s, digits, "GB/s");
  if (*gbytes_s >= 0.9995e-3) return with_unit(*gbytes_s * 1e3, digits, "MB/s");
  return with_unit(*gbytes_s * 1e6, digits, "kB/s");
}

std::uint64_t nominal_size(std::uint64_t bytes) {
  constexpr std::uint64_t kLargestPower = std::uint64_t(1) << 63;
  constexpr std::uint64_t kGapDivisor = 50;  // 2%, so that 1000 is not taken for 1024
  if (bytes == 0 || bytes > kLargestPower) return bytes;
  const std::uint64_t power = std::bit_ceil(bytes);
  return power - bytes <= power / kGapDivisor ? power : bytes;
}

std::string format_estimate(Seconds duration) {
  const double seconds = std::max(duration.count(), 1.0);
  if (seconds < 20) return fmt::format("{:.0f} s", seconds);
  if (seconds < 100) return fmt::format("{:.0f} s", 5 * std::round(seconds / 5));
  if (seconds < 6000) return fmt::format("{:.0f} min", seconds / 60);
  return with_unit(seconds / 3600, 2, "h");
}

}  // namespace collbench
