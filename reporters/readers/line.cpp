#include "reporters/readers/line.hpp"

#include <algorithm>

#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"
#include "collectives/core/utc_time.hpp"

namespace collbench::logs {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
// Searches stop here, so that a line of any length takes linear time.
constexpr std::size_t kLongestPrefix = 160;
constexpr int kMostPrefixes = 6;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_printable_ascii(char letter) { return letter >= ' ' && letter <= '~'; }

/// The length of the terminal escape sequence that starts the text.
std::size_t escape_length(std::string_view text) {
  if (text.starts_with("\x1B(")) return 3;
  if (!text.starts_with("\x1B[")) return 1;
  std::size_t length = 2;
  while (length < text.size() && static_cast<unsigned char>(text[length]) < '@') ++length;
  return length + 1;
}

void copy_plain(std::string_view raw, std::string& plain) {
  constexpr std::string_view kNoBreakSpace = "\u00A0";
  constexpr std::string_view kByteOrderMark = "\uFEFF";  // inside files that were concatenated
  plain.clear();
  for (std::size_t at = 0; at < raw.size();) {
    const std::string_view rest = raw.substr(at);
    if (is_printable_ascii(rest[0])) {
      plain += raw[at++];
    } else if (rest[0] == '\x1B') {
      at += escape_length(rest);
    } else if (rest.starts_with(kByteOrderMark)) {
      at += kByteOrderMark.size();
    } else if (rest.starts_with(kNoBreakSpace)) {
      plain += ' ';
      at += kNoBreakSpace.size();
    } else {
      plain += static_cast<unsigned char>(rest[0]) < ' ' ? ' ' : rest[0];
      ++at;
    }
  }
}

bool starts_with_timestamp(std::string_view text) {
  constexpr std::string_view kShape = "0000-00-00T00:00:00";
  return text.size() >= kShape.size() &&
         std::equal(kShape.begin(), kShape.end(), text.begin(), [](char shape, char letter) {
           return shape == '0' ? is_digit(letter)
                               : letter == shape || (shape == 'T' && letter == ' ');
         });
}

std::string_view without_colon(std::string_view text) {
  return text.substr(0, text.size() - (text.ends_with(':') ? 1 : 0));
}

/// The timestamp that starts the text. Its zone may be a word of its own: "+0100" or "UTC".
std::string_view leading_timestamp(std::string_view text) {
  const std::size_t end = text.find(' ', std::string_view("0000-00-00 ").size());
  if (end == kNone) return text;
  const std::string_view with_zone = text.substr(0, text.find(' ', end + 1));
  const std::string_view word = with_zone.substr(end + 1);
  const bool is_zone = word.starts_with('+') || word.starts_with('-') || word.starts_with("UTC");
  return is_zone && parse_time(without_colon(with_zone)) ? with_zone : text.substr(0, end);
}

/// The length of the text up to the end of Open MPI's "[1,0]<stdout>:", or 0.
std::size_t stream_tag_end(std::string_view text) {
  constexpr std::size_t kLength = std::string_view("<stdout>:").size();
  const std::size_t at = std::min(text.find("<stdout>:"), text.find("<stderr>:"));
  return at == kNone ? 0 : at + kLength;
}

}  // namespace

void Line::take_from(std::string_view& text) {
  const std::size_t end = text.find('\n');
  unfinished_ = end == kNone;
  copy_plain(text.substr(0, end), text_);
  text.remove_prefix(unfinished_ ? text.size() : end + 1);

  launcher_rank_.reset();
  timestamp_ = rank_tag_ = {};
  const std::string_view all = text_;
  std::size_t at = 0;
  for (int i = 0; i < kMostPrefixes; ++i) {
    at = std::min(all.find_first_not_of(' ', at), all.size());
    const std::size_t length = take_prefix(all.substr(at, kLongestPrefix));
    if (length == 0) break;
    at += length;
  }
  if (!rank_tag_.empty()) blank_repeats(rank_tag_, at);

  words_.clear();
  const auto separates = [&](std::size_t i) { return all[i] == ' ' || all[i] == '|'; };
  while (at < all.size()) {
    while (at < all.size() && (separates(at) || all[at] == '#')) ++at;
    const std::size_t first = at;
    while (at < all.size() && !separates(at)) ++at;
    if (at > first) words_.push_back(all.substr(first, at - first));
  }
}

/// The length of the prefix that starts `rest`, or 0.
std::size_t Line::take_prefix(std::string_view rest) {
  const std::string_view word = rest.substr(0, rest.find(' '));
  if (starts_with_timestamp(rest)) {
    timestamp_ = leading_timestamp(rest);
    return timestamp_.size();
  }
  if (word == ">") return 1;
  const std::size_t gap = rest.find_first_not_of(' ', word.size());
  const bool names_container = gap != kNone && rest[gap] == '|' && !number<double>(word);
  if (names_container) return gap + 1;
  if (rest.starts_with("stdout F ") || rest.starts_with("stderr F ")) return word.size() + 2;
  if (const std::size_t end = stream_tag_end(rest); end > 0 && rank_tag_.empty()) {
    const std::size_t open = rest.rfind('[', end);
    const std::size_t start = open != kNone ? open : rest.rfind('<', end - 1);
    const bool is_leading = start == 0 || rest.substr(0, start).find(':') != kNone;
    rank_tag_ = rest.substr(start, end - start);
    const std::string_view numbers = rank_tag_.substr(0, rank_tag_.find(']'));
    launcher_rank_ = number<int>(numbers.substr(numbers.rfind(',') + 1));
    if (is_leading) return end;
  }
  if (rest.starts_with("[ pairs:")) return 0;  // OSU's own, when it has lost its '#'
  const bool bracketed = rest.starts_with('[') && rest.find(']') != kNone;
  if (!bracketed && (!word.ends_with(':') || word.starts_with('#'))) return 0;
  const std::size_t last = bracketed ? rest.find(']') : word.size() - 1;
  const std::size_t first = bracketed ? 1 : 0;
  const std::string_view label = rest.substr(first, last - first);
  if (starts_with_timestamp(label)) timestamp_ = label;
  if (const auto rank = number<int>(label); rank && rank_tag_.empty()) {
    launcher_rank_ = rank;
    rank_tag_ = rest.substr(0, last + 2);
  }
  return last + (rest.substr(last).starts_with("]:") ? 2 : 1);
}

/// A launcher tags every piece that it forwards, and a row is printed in pieces.
void Line::blank_repeats(std::string_view tag, std::size_t from) {
  const std::string copy(tag);
  while ((from = text_.find(copy, from)) != kNone) {
    std::fill_n(text_.begin() + static_cast<std::ptrdiff_t>(from), copy.size(), ' ');
    from += copy.size();
  }
}

Words Line::after(std::string_view word) const {
  const auto found = std::ranges::find(words_, word);
  return found == words_.end() ? Words() : Words(found + 1, words_.end());
}

std::string_view Line::word_after(std::string_view word) const {
  const Words rest = after(word);
  return rest.empty() ? std::string_view() : rest.front();
}

std::string_view Line::text_after(std::string_view phrase) const {
  const std::size_t at = text().find(phrase);
  if (at == kNone) return {};
  const std::string_view rest = trim(text().substr(at + phrase.size()));
  return rest.substr(0, rest.find(' '));
}

std::optional<std::string> Line::utc_time() const {
  const auto time = timestamp_.empty() ? std::nullopt : parse_time(without_colon(timestamp_));
  return time && !time->lacks_zone ? std::optional(format_utc(time->utc)) : std::nullopt;
}

std::string joined(Words words, std::string_view separator) {
  std::string text;
  for (const std::string_view word : words) {
    if (!text.empty()) text += separator;
    text += word;
  }
  return text;
}

}  // namespace collbench::logs
