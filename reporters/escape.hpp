#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace collbench {

/// Valid UTF-8 on one line. White space becomes a space; other control characters, those that
/// reorder text and those that XML forbids are spelled out, as in "\x1b".
std::string one_line(std::string_view text);

/// `one_line`, for HTML and XML text and attributes.
std::string escape_markup(std::string_view text);

/// The characters of valid UTF-8.
std::size_t text_width(std::string_view text);

}  // namespace collbench
