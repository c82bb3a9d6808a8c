#include "tool/io/progress.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "collectives/core/figures.hpp"
#include "collectives/core/text.hpp"
#include "reporters/escape.hpp"
#include "tool/io/terminal.hpp"

namespace collbench {

std::string describe_outlook(std::size_t failed_cases, std::optional<Seconds> time_left) {
  std::string text;
  if (failed_cases > 0) text += fmt::format("; {} failed", counted(failed_cases, "case"));
  if (time_left) text += fmt::format("; about {} left", format_estimate(*time_left));
  return text;
}

void ActivityLine::show(std::string_view activity, std::string_view outlook) {
  constexpr std::size_t kColumns = kLineWidth - 1;
  shown_ = true;
  const std::size_t room = kColumns - std::min(kColumns, outlook.size());
  print_error(fmt::format("\r\033[K{}{}", first_characters(one_line(activity), room), outlook));
}

void ActivityLine::clear() {
  if (shown_.exchange(false)) print_error("\r\033[K");
}

bool LogSchedule::is_due(Seconds elapsed) {
  constexpr Seconds kLongestGap{60};
  if (elapsed < next_) return false;
  next_ = elapsed + std::min(elapsed, kLongestGap);
  return true;
}

}  // namespace collbench
