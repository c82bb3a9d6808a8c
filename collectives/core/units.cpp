#include "collectives/core/units.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <ctime>
#include <optional>

#include "collectives/core/errors.hpp"
#include "collectives/core/names.hpp"
#include "collectives/core/text.hpp"

namespace collbench {
namespace {

/// Removes a number that is finite and not negative from the front of the text.
std::optional<double> take_number(std::string_view& text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || !std::isfinite(number) || std::signbit(number)) return std::nullopt;
  text = trim(text.substr(static_cast<std::size_t>(end - text.data())));
  return number;
}

/// The value of a unit; no unit counts as 1.
template <class Table>
std::optional<double> unit_value(const Table& units, std::string_view unit) {
  if (unit.empty()) return 1;
  const auto* row = unit.find_first_of("-_") == unit.npos ? find_named(units, unit) : nullptr;
  return row ? std::optional(row->value) : std::nullopt;
}

constexpr std::array<Named<double>, 5> kByteUnits{{{1, "B", "byte bytes"},
                                                   {0x1p10, "KiB", "k kb ki"},
                                                   {0x1p20, "MiB", "m mb mi"},
                                                   {0x1p30, "GiB", "g gb gi"},
                                                   {0x1p40, "TiB", "t tb ti"}}};

constexpr std::array<Named<double>, 6> kTimeUnits{{{1e-6, "us"},
                                                   {1e-3, "ms"},
                                                   {1, "s", "sec second seconds"},
                                                   {60, "min", "m minute minutes"},
                                                   {3600, "h", "hr hour hours"},
                                                   {86400, "d", "day days"}}};

constexpr std::array<Named<double>, 3> kBitRates{{{1e-3 / 8, "Mbit/s", "mbit mbps"},
                                                  {1.0 / 8, "Gbit/s", "gbit gbps"},
                                                  {1e3 / 8, "Tbit/s", "tbit tbps"}}};

template <class Table>
std::string format_in(const Table& units, double amount) {
  const auto* unit = &units.front();
  for (const auto& larger : units) {
    if (amount >= larger.value) unit = &larger;
  }
  const double scaled = amount / unit->value;
  return fmt::format("{:.{}g} {}", scaled, scaled < 999.5 ? 3 : 4, unit->name);
}

}  // namespace

std::uint64_t parse_bytes(std::string_view text) {
  // Far beyond any memory, and leaves room to multiply by a buffer count without overflow.
  constexpr double kLargest = 0x1p50;
  std::string_view rest = trim(text);
  const auto number = take_number(rest);
  const auto unit = unit_value(kByteUnits, rest);
  if (!number || !unit) {
    throw UsageError("'{}' is not a size. Write bytes or use K, M or G, as in 64K.", text);
  }
  if (*number * *unit > kLargest) {
    throw UsageError("the size '{}' is too large. The limit is 1024T.", text);
  }
  return static_cast<std::uint64_t>(*number * *unit);
}

Seconds parse_duration(std::string_view text) {
  constexpr double kLongest = 365 * 86400;
  std::string_view rest = trim(text);
  double seconds = 0;
  do {
    const auto number = take_number(rest);
    const std::string_view unit_text = rest.substr(0, rest.find_first_of("0123456789"));
    const auto unit = unit_value(kTimeUnits, unit_text);
    if (!number || !unit) {
      throw UsageError("'{}' is not a duration. Write it like 500ms, 120s, 10m or 8h.", text);
    }
    seconds += *number * *unit;
    rest.remove_prefix(unit_text.size());
  } while (!rest.empty());
  if (seconds <= 0 || seconds > kLongest) {
    throw UsageError("the duration '{}' is out of range. Use more than 0 and at most 365d.", text);
  }
  return Seconds(seconds);
}

std::uint64_t parse_whole_number(std::string_view text, std::uint64_t least, std::uint64_t most) {
  const std::string_view digits = trim(text);
  const char* const last = digits.data() + digits.size();
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), last, number);
  if (error != std::errc() || end != last || number < least || number > most) {
    throw UsageError("'{}' is not allowed. Use a whole number from {} to {}.", text, least, most);
  }
  return number;
}

double parse_positive_number(std::string_view text) {
  std::string_view rest = trim(text);
  const auto number = take_number(rest);
  if (!number || !rest.empty() || *number == 0) {
    throw UsageError("'{}' is not allowed. Use a number above 0, such as 2.5.", text);
  }
  return *number;
}

double parse_percentage(std::string_view text) {
  text = trim(text);
  if (text.ends_with('%')) text.remove_suffix(1);
  return parse_positive_number(text) / 100;
}

double parse_rate(std::string_view text) {
  std::string_view unit = trim(text);
  const double number = take_number(unit).value_or(0);
  // "Gb/s" is refused, as it is often typed for GB/s.
  const double gbytes_s = unit == "GB/s"   ? number
                          : unit == "MB/s" ? number / 1e3
                          : unit.empty()   ? 0
                                           : number * unit_value(kBitRates, unit).value_or(0);
  if (gbytes_s > 0 && std::isfinite(gbytes_s)) return gbytes_s;
  throw UsageError("'{}' is not a rate. Write it like 400Gbit, 200Mbit or 50GB/s.", text);
}

std::string format_bit_rate(double gbytes_s) { return format_in(kBitRates, gbytes_s); }

std::string format_bytes(std::uint64_t bytes) {
  return format_in(kByteUnits, static_cast<double>(bytes));
}

std::string format_duration(Seconds duration) { return format_in(kTimeUnits, duration.count()); }

std::string format_utc(std::chrono::system_clock::time_point time) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm utc{};
  gmtime_r(&seconds, &utc);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z", utc.tm_year + 1900, utc.tm_mon + 1,
                     utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec);
}

}  // namespace collbench
