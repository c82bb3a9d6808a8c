#include "collectives/core/names.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "collectives/core/errors.hpp"
#include "collectives/core/text.hpp"

namespace collbench {
namespace {

std::string folded(std::string_view text) {
  std::string letters = lowercase(trim(text));
  std::erase_if(letters, [](char letter) { return letter == '-' || letter == '_'; });
  return letters;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

bool names_match(std::string_view text, std::string_view name, std::string_view aliases) {
  const std::string wanted = folded(text);
  const auto matches = [&](std::string_view other) { return folded(other) == wanted; };
  return !wanted.empty() && (matches(name) || std::ranges::any_of(split(aliases, ' '), matches));
}

std::optional<std::string> nearest_name(std::string_view text,
                                        const std::vector<std::string>& names) {
  const std::string wanted = folded(text.substr(0, 64));
  std::optional<std::string> nearest;
  std::size_t smallest = std::max<std::size_t>(2, wanted.size() / 3) + 1;
  for (const std::string& name : names) {
    const std::size_t distance = edit_distance(wanted, folded(name));
    if (distance < smallest && distance < wanted.size()) {
      smallest = distance;
      nearest = name;
    }
  }
  return nearest;
}

void reject_name(std::string_view what, std::string_view text,
                 const std::vector<std::string>& names) {
  constexpr std::size_t kMostListed = 24;
  const auto nearest = nearest_name(text, names);
  throw UsageError("unknown {} '{}'.{} {}.", what, text,
                   nearest ? fmt::format(" Did you mean '{}'?", *nearest) : "",
                   names.size() <= kMostListed ? "Choose from " + join_words(names, "or")
                                               : "Use --help to list the choices");
}

}  // namespace collbench
