#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace collbench {

/// JSON as people save it: in any encoding that `decode_text` reads, with comments (//, /* */, #)
/// and trailing commas. Throws UsageError naming `source`, also for a key that is given twice or
/// nesting past 64 levels.
nlohmann::json parse_saved_json(std::string_view bytes, const std::string& source);

}  // namespace collbench
