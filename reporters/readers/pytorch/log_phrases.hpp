#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

namespace collbench::pytorch {

inline bool has(std::string_view text, std::string_view phrase) {
  return text.find(phrase) != text.npos;
}

inline bool has_any(std::string_view text, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) { return has(text, phrase); });
}

/// What follows the phrase and any spaces; empty without the phrase.
inline std::string_view rest_after(std::string_view text, std::string_view phrase) {
  const std::size_t at = text.find(phrase);
  if (at == text.npos) return {};
  return text.substr(std::min(text.find_first_not_of(' ', at + phrase.size()), text.size()));
}

inline std::string_view word_after(std::string_view text, std::string_view phrase,
                                   std::string_view ends = " ") {
  const std::string_view rest = rest_after(text, phrase);
  return rest.substr(0, rest.find_first_of(ends));
}

/// After the first of the phrases that a number follows.
inline std::optional<std::int64_t> number_after(std::string_view text,
                                                std::initializer_list<std::string_view> phrases) {
  for (const std::string_view phrase : phrases) {
    const std::string_view rest = rest_after(text, phrase);
    std::int64_t number = 0;
    if (std::from_chars(rest.data(), rest.data() + rest.size(), number).ec == std::errc()) {
      return std::clamp<std::int64_t>(number, -INT64_MAX / 2, INT64_MAX / 2);
    }
  }
  return std::nullopt;
}

}  // namespace collbench::pytorch
