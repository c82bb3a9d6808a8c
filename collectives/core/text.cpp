#include "collectives/core/text.hpp"
#include "collectives/core/errors.hpp"

#include <fmt/format.h>

#include <iconv.h>
#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>

namespace collbench {
namespace {

/// What is not UTF-16, such as half of a surrogate pair, becomes the replacement character.
std::string from_utf16(std::string_view bytes, const char* encoding) {
  const iconv_t opened = iconv_open("UTF-8", encoding);
  if (std::bit_cast<std::intptr_t>(opened) == -1) {
    throw UsageError("this host's C library cannot convert {}. Save the file as UTF-8.", encoding);
  }
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string text(bytes.size() / 2 * 3, '\0');
  char* in = const_cast<char*>(bytes.data());
  char* out = text.data();
  std::size_t in_left = bytes.size() / 2 * 2;
  std::size_t out_left = text.size();
  while (in_left > 0 && iconv(opened, &in, &in_left, &out, &out_left) == SIZE_MAX) {
    out = std::ranges::copy(std::string_view("\uFFFD"), out).out;
    out_left -= 3;
    in += 2;
    in_left -= 2;
  }
  text.resize(text.size() - out_left);
  return text;
}

void append_latin1(std::string& text, unsigned char letter) {
  text += static_cast<char>(0xC0 | letter >> 6);
  text += static_cast<char>(0x80 | (letter & 0x3F));
}

/// The length of the valid UTF-8 sequence that starts the text, or 0.
std::size_t sequence_length(std::string_view text) {
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(text[i]); };
  const unsigned lead = byte(0);
  if (lead < 0x80) return 1;
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
  const unsigned low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const unsigned high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  if (byte(1) < low || byte(1) > high) return 0;
  for (std::size_t i = 2; i < length; ++i) {
    if (byte(i) >> 6 != 2) return 0;
  }
  return length;
}

std::string to_utf8(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE")) return from_utf16(bytes.substr(2), "UTF-16LE");
  if (bytes.starts_with("\xFE\xFF")) return from_utf16(bytes.substr(2), "UTF-16BE");
  if (bytes.size() >= 4 && bytes[1] == 0 && bytes[3] == 0) return from_utf16(bytes, "UTF-16LE");
  if (bytes.size() >= 4 && bytes[0] == 0 && bytes[2] == 0) return from_utf16(bytes, "UTF-16BE");
  while (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  return valid_utf8(bytes);
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (true) {
    const std::size_t end = text.find(separator);
    pieces.push_back(trim(text.substr(0, end)));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + 1);
  }
}

std::string join_words(const std::vector<std::string>& words, std::string_view last) {
  std::string text;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (i > 0) text += i + 1 == words.size() ? fmt::format(" {} ", last) : ", ";
    text += words[i];
  }
  return text;
}

std::string some_of(std::vector<std::string> items, std::size_t most) {
  if (items.size() > most + 1) {
    items[most] = fmt::format("{} more", items.size() - most);
    items.resize(most + 1);
  }
  return join_words(items);
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string describe_numbered(std::string_view noun, std::span<const int> numbers) {
  std::string text = fmt::format("{}{} ", noun, numbers.size() == 1 ? "" : "s");
  for (std::size_t first = 0; first < numbers.size();) {
    std::size_t last = first;
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    if (last == first + 1) last = first;
    text += fmt::format("{}{}", first > 0 ? ", " : "", numbers[first]);
    if (last > first) text += fmt::format("-{}", numbers[last]);
    first = last + 1;
  }
  return text;
}

std::string valid_utf8(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const std::size_t length = sequence_length(bytes);
    if (length == 0) append_latin1(text, static_cast<unsigned char>(bytes[0]));
    for (std::size_t i = 0; i < length; ++i) text += bytes[i];
    bytes.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return text;
}

std::string_view first_characters(std::string_view text, std::size_t most) {
  std::string_view rest = text;
  for (; most > 0 && !rest.empty(); --most) {
    rest.remove_prefix(std::max<std::size_t>(sequence_length(rest), 1));
  }
  return text.substr(0, text.size() - rest.size());
}

std::string decode_text(std::string_view bytes) {
  std::string text = to_utf8(bytes);
  std::size_t kept = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\r' && text[i + 1] == '\n') continue;
    text[kept++] = text[i] == '\r' ? '\n' : text[i];
  }
  text.resize(kept);
  return text;
}

}  // namespace collbench
