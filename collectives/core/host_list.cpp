#include "collectives/core/host_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <vector>

#include "collectives/core/text.hpp"

namespace collbench {
namespace {

constexpr std::string_view kDigits = "0123456789";

/// Removes the leading run of digits, or one other character.
std::string_view take_token(std::string_view& text) {
  const std::size_t length = std::max<std::size_t>(text.find_first_not_of(kDigits), 1);
  const std::string_view token = text.substr(0, length);
  text.remove_prefix(token.size());
  return token;
}

struct NumberedName {
  std::string_view stem;
  std::string digits;  // empty when the name does not end in a number that Slurm can count
};

NumberedName split_name(std::string_view name) {
  constexpr std::size_t kMostDigits = 9;
  const std::size_t stem = name.find_last_not_of(kDigits) + 1;
  if (name.size() - stem > kMostDigits) return {name, {}};
  return {name.substr(0, stem), std::string(name.substr(stem))};
}

/// A range is padded to the width of its first number.
bool follows(const NumberedName& previous, const NumberedName& next) {
  return next.digits ==
         fmt::format("{:0{}}", std::stoul(previous.digits) + 1, previous.digits.size());
}

std::string bracketed(std::span<const NumberedName> names) {
  if (names.size() == 1) return fmt::format("{}{}", names[0].stem, names[0].digits);
  std::string ranges;
  for (std::size_t first = 0; first < names.size();) {
    std::size_t last = first;
    while (last + 1 < names.size() && follows(names[last], names[last + 1])) ++last;
    ranges += (first > 0 ? "," : "") + names[first].digits;
    if (last > first) ranges += "-" + names[last].digits;
    first = last + 1;
  }
  return fmt::format("{}[{}]", names[0].stem, ranges);
}

}  // namespace

bool host_order(std::string_view first, std::string_view second) {
  while (!first.empty() && !second.empty()) {
    const std::string_view left = take_token(first);
    const std::string_view right = take_token(second);
    if (left == right) continue;
    const bool numbers = kDigits.find(left[0]) != kDigits.npos &&  //
                         kDigits.find(right[0]) != kDigits.npos;
    return numbers && left.size() != right.size() ? left.size() < right.size() : left < right;
  }
  return first.size() < second.size();
}

bool is_plain_host_name(std::string_view name) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
  };
  return !name.empty() && !name.starts_with('-') && std::ranges::all_of(name, is_plain) &&
         lowercase(name) != "all";
}

std::string host_list(std::span<const std::string> hosts) {
  std::vector<std::string_view> sorted(hosts.begin(), hosts.end());
  std::ranges::sort(sorted, host_order);
  sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
  std::vector<NumberedName> names(sorted.size());
  std::ranges::transform(sorted, names.begin(), split_name);

  std::string list;
  for (std::size_t first = 0; first < names.size();) {
    std::size_t end = first + 1;
    while (end < names.size() && names[end].stem == names[first].stem &&
           !names[first].digits.empty() && !names[end].digits.empty()) {
      ++end;
    }
    list += (first > 0 ? "," : "") + bracketed(std::span(names).subspan(first, end - first));
    first = end;
  }
  return list;
}

}  // namespace collbench
