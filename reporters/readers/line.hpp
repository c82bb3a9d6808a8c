#pragma once

#include <charconv>
#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace collbench::logs {

using Words = std::span<const std::string_view>;

/// One line of a log, without what launchers, log collectors, terminals and pasting add to it.
class Line {
 public:
  Line() = default;
  Line(const Line&) = delete;
  Line& operator=(const Line&) = delete;

  /// Becomes the first line of the text, which loses it.
  void take_from(std::string_view& text);

  /// With its prefixes, since "srun: error" looks like one.
  std::string_view text() const { return text_; }
  bool has(std::string_view phrase) const { return text().find(phrase) != std::string::npos; }
  /// After the prefixes, and with no '#' in front: pasting often loses it.
  Words words() const { return words_; }
  /// The words after the first `word`; none when it is absent.
  Words after(std::string_view word) const;
  /// The first of those, or "".
  std::string_view word_after(std::string_view word) const;
  /// What follows the phrase, up to a space; or "". The phrase may look like a prefix: "pairs:".
  std::string_view text_after(std::string_view phrase) const;

  /// The process that printed it, when the launcher says.
  std::optional<int> launcher_rank() const { return launcher_rank_; }
  /// From a timestamp that gives its zone.
  std::optional<std::string> utc_time() const;
  /// Whether the file ends in it, with no line end.
  bool is_unfinished() const { return unfinished_; }

 private:
  std::size_t take_prefix(std::string_view rest);
  void blank_repeats(std::string_view tag, std::size_t from);

  std::string text_;
  std::vector<std::string_view> words_;
  std::optional<int> launcher_rank_;
  std::string_view timestamp_;
  std::string_view rank_tag_;
  bool unfinished_ = false;
};

/// The number that the whole word spells, if it is finite.
template <class Number>
std::optional<Number> number(std::string_view word) {
  Number value{};
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  const bool whole = error == std::errc() && end == word.data() + word.size();
  return whole && std::isfinite(static_cast<double>(value)) ? std::optional(value) : std::nullopt;
}

inline bool is_number(std::string_view word) { return number<double>(word).has_value(); }

std::string joined(Words words, std::string_view separator = " ");

}  // namespace collbench::logs
