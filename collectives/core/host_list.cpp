#include "collectives/core/host_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <vector>

#include "collectives/core/errors.hpp"
#include "collectives/core/text.hpp"

namespace collbench {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::size_t kMostDigits = 9;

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

void require_at_most(std::size_t count, std::size_t most) {
  if (count > most) throw UsageError("the list has more than {} names. Check its ranges", most);
}

/// "08-10,15" as 08, 09, 10 and 15.
std::vector<std::string> numbers_in(std::string_view ranges, std::size_t most) {
  const auto is_number = [](std::string_view text) {
    return !text.empty() && text.size() <= kMostDigits &&
           text.find_first_not_of(kDigits) == text.npos;
  };
  std::vector<std::string> numbers;
  for (const std::string_view range : split(ranges, ',')) {
    const std::vector<std::string_view> ends = split(range, '-');
    const bool is_valid = ends.size() <= 2 && std::ranges::all_of(ends, is_number);
    const std::size_t first = is_valid ? std::stoul(std::string(ends.front())) : 1;
    const std::size_t last = is_valid ? std::stoul(std::string(ends.back())) : 0;
    if (first > last) {
      throw UsageError("'{}' is not an ascending range of numbers. Write it as in node[01-04,07]",
                       first_characters(range, 40));
    }
    require_at_most(numbers.size() + last - first + 1, most);
    for (std::size_t number = first; number <= last; ++number) {
      numbers.push_back(fmt::format("{:0{}}", number, ends.front().size()));
    }
  }
  return numbers;
}

std::vector<std::string> names_in(std::string_view pattern, std::size_t most) {
  constexpr std::size_t kLongestName = 255;
  std::vector<std::string> names{""};
  while (!pattern.empty()) {
    const std::size_t open = std::min(pattern.find('['), pattern.size());
    const std::size_t close = std::min(pattern.find(']'), pattern.size());
    if (close < open || (open < close && close == pattern.size())) {
      throw UsageError("a square bracket is not matched. Write the list as in node[01-04,07]");
    }
    if (names.back().size() + open > kLongestName) {
      throw UsageError("a name has more than {} characters. Separate names with commas",
                       kLongestName);
    }
    const std::vector<std::string> numbers =
        open < close ? numbers_in(pattern.substr(open + 1, close - open - 1), most)
                     : std::vector<std::string>{""};
    require_at_most(names.size() * numbers.size(), most);
    std::vector<std::string> longer;
    for (const std::string& name : names) {
      for (const std::string& number : numbers) {
        longer.push_back(fmt::format("{}{}{}", name, pattern.substr(0, open), number));
      }
    }
    names = std::move(longer);
    pattern.remove_prefix(std::min(close + 1, pattern.size()));
  }
  return names;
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

std::vector<std::string> expand_host_list(std::string_view list, std::size_t most) {
  std::vector<std::string> names;
  for (const std::string_view pattern : split_outside_brackets(list, ',')) {
    if (pattern.empty()) continue;
    for (std::string& name : names_in(pattern, most)) names.push_back(std::move(name));
    require_at_most(names.size(), most);
  }
  return names;
}

std::vector<std::string_view> split_outside_brackets(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  std::size_t start = 0;
  bool is_inside = false;
  for (std::size_t at = 0; at <= text.size(); ++at) {
    if (at == text.size() || (text[at] == separator && !is_inside)) {
      pieces.push_back(trim(text.substr(start, at - start)));
      start = at + 1;
    } else if (text[at] == '[' || text[at] == ']') {
      is_inside = text[at] == '[';
    }
  }
  return pieces;
}

}  // namespace collbench
