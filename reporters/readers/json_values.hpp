#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "collectives/core/text.hpp"
#include "reporters/readers/line.hpp"

// Other tools' JSON, in which any member may be missing.
namespace collbench::logs {

using Json = nlohmann::json;

/// The member, or null.
inline const Json& at(const Json& object, const char* key) {
  static const Json kNull;
  const auto found = object.find(key);
  return found == object.end() ? kNull : *found;
}

/// These tools write booleans and some numbers as strings.
inline std::string text_of(const Json& value) {
  if (value.is_string()) return std::string(trim(value.get_ref<const std::string&>()));
  if (value.is_number_float()) return fmt::format("{}", value.get<double>());
  return value.is_primitive() && !value.is_null() ? value.dump() : "";
}

template <class Number>
std::optional<Number> number_at(const Json& object, const char* key) {
  return number<Number>(text_of(at(object, key)));
}

}  // namespace collbench::logs
