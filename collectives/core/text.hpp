#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace collbench {

std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);

/// The trimmed pieces between separators, empty ones included.
std::vector<std::string_view> split(std::string_view text, char separator);

/// "a", "a and b", "a, b and c".
std::string join_words(const std::vector<std::string>& words, std::string_view last = "and");

/// As `join_words`, but "a, b and 5 more" once that saves naming two.
std::string some_of(std::vector<std::string> items, std::size_t most = 6);

/// "1 rank", "2 ranks".
std::string counted(std::size_t count, std::string_view noun);

/// "GPU 3", "GPUs 0-2, 7". The numbers must be in ascending order.
std::string describe_numbered(std::string_view noun, std::span<const int> numbers);
inline std::string describe_ranks(std::span<const int> ranks) {
  return describe_numbered("rank", ranks);
}

/// UTF-8 with "\n" line ends, from a file as people save it: with a byte-order mark, in UTF-16,
/// or with CRLF or CR. Bytes that are not valid UTF-8 are read as Latin-1.
std::string decode_text(std::string_view bytes);

/// The text with every byte that is not valid UTF-8 read as Latin-1.
std::string valid_utf8(std::string_view bytes);

/// Shortens UTF-8 text without cutting a character in two.
std::string_view first_characters(std::string_view text, std::size_t most);

}  // namespace collbench
