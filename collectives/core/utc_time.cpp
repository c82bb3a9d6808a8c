#include "collectives/core/utc_time.hpp"

#include <cstring>
#include <ctime>
#include <string>

#include "collectives/core/text.hpp"

namespace collbench {
namespace {

/// `timegm` would turn 31 February into 3 March.
bool is_real_day(const std::tm& time) {
  const int year = time.tm_year + 1900;
  const std::chrono::year_month_day date{std::chrono::year(year),
                                         std::chrono::month(static_cast<unsigned>(time.tm_mon + 1)),
                                         std::chrono::day(static_cast<unsigned>(time.tm_mday))};
  return date.ok() && year >= 1970 && year < 2200;
}

/// What follows the time of day and its fraction of a second, or null.
const char* after_time_of_day(const char* text, std::tm& time) {
  if (*text != 'T' && *text != ' ') return nullptr;
  const char* rest = strptime(text + 1, "%H:%M:%S", &time);
  if (rest == nullptr) return strptime(text + 1, "%H:%M", &time);
  return *rest == '.' || *rest == ',' ? rest + 1 + std::strspn(rest + 1, "0123456789") : rest;
}

std::optional<std::chrono::seconds> offset_of(const char* zone) {
  constexpr std::chrono::hours kLargest(24);
  if (trim(zone).empty() || trim(zone) == "UTC") return std::chrono::seconds(0);
  std::tm time{};
  const char* end = strptime(zone, "%z", &time);
  const std::chrono::seconds offset(time.tm_gmtoff);
  if (end == nullptr || *end != '\0' || std::chrono::abs(offset) >= kLargest) return std::nullopt;
  return offset;
}

}  // namespace

std::optional<WrittenTime> parse_time(std::string_view text) {
  const std::string terminated(text);
  std::tm time{};
  const char* rest = strptime(terminated.c_str(), "%Y-%m-%d", &time);
  if (rest == nullptr || !is_real_day(time)) return std::nullopt;
  const bool has_time_of_day = *rest != '\0';
  const char* zone = has_time_of_day ? after_time_of_day(rest, time) : rest;
  const auto offset = zone != nullptr ? offset_of(zone) : std::nullopt;
  if (!offset) return std::nullopt;
  return WrittenTime{.utc = std::chrono::system_clock::from_time_t(timegm(&time)) - *offset,
                     .lacks_zone = has_time_of_day && trim(zone).empty()};
}

}  // namespace collbench
