#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace collbench {

/// With zlib's fastest setting.
std::string compressed(std::string_view text);

/// Empty if the bytes are damaged, or the text would be longer than `limit_bytes`.
std::optional<std::string> decompressed(std::string_view bytes, std::size_t limit_bytes);

}  // namespace collbench
