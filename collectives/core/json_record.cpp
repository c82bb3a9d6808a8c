#include "collectives/core/json_record.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "collectives/core/errors.hpp"
#include "collectives/core/names.hpp"
#include "collectives/core/units.hpp"

namespace collbench {
namespace {

using nlohmann::json;

auto blaming(std::string_view key, const auto& read) {
  try {
    return read();
  } catch (const UsageError& error) {
    throw UsageError("{}: {}", key, error.what());
  }
}

}  // namespace

JsonRecord::JsonRecord(const json& object) : object_(object) {
  if (!object.is_object()) {
    throw UsageError("expected a JSON object in braces, but found this type: {}.",
                     object.type_name());
  }
}

void JsonRecord::allow_only(std::initializer_list<std::string_view> keys) const {
  for (const auto& item : object_.items()) {
    if (std::ranges::count(keys, item.key()) == 0) {
      reject_name("key", item.key(), {keys.begin(), keys.end()});
    }
  }
}

const json* JsonRecord::find(std::string_view key) const {
  const auto found = object_.find(key);
  return found == object_.end() || found->is_null() ? nullptr : &*found;
}

std::optional<std::string> JsonRecord::text(std::string_view key) const {
  if (!has(key)) return std::nullopt;
  return blaming(key, [&] { return scalar_text(*find(key)); });
}

std::optional<bool> JsonRecord::flag(std::string_view key) const {
  const std::optional<std::string> value = text(key);
  if (!value) return std::nullopt;
  if (names_match(*value, "true", "1")) return true;
  if (names_match(*value, "false", "0")) return false;
  throw UsageError("{}: '{}' is neither true nor false. Use true or false.", key, *value);
}

std::optional<double> JsonRecord::number(std::string_view key, double most) const {
  const std::optional<std::string> value = text(key);
  if (!value) return std::nullopt;
  if (*value == "0") return 0;
  const double parsed = blaming(key, [&] { return parse_positive_number(*value); });
  if (parsed > most) throw UsageError("{}: {} is too large. The maximum is {}.", key, *value, most);
  return parsed;
}

std::uint64_t JsonRecord::whole(std::string_view key, std::uint64_t least, std::uint64_t most,
                                std::optional<std::uint64_t> otherwise) const {
  if (const std::optional<std::string> value = text(key)) {
    return blaming(key, [&] { return parse_whole_number(*value, least, most); });
  }
  if (!otherwise) throw UsageError("{} is missing. Add it.", key);
  return *otherwise;
}

std::span<const json> JsonRecord::list(std::string_view key) const {
  const json* value = find(key);
  if (value == nullptr) return {};
  if (!value->is_array()) return {value, 1};
  return value->get_ref<const json::array_t&>();
}

std::vector<std::string> JsonRecord::texts(std::string_view key) const {
  std::vector<std::string> all;
  for (const json& item : list(key)) all.push_back(blaming(key, [&] { return scalar_text(item); }));
  return all;
}

std::string scalar_text(const json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_structured() || value.is_null()) {
    throw UsageError("the value must be text, a number, true or false, not {}.",
                     value.is_null() ? "null" : "a nested " + std::string(value.type_name()));
  }
  return value.is_number_float() ? fmt::format("{}", value.get<double>()) : value.dump();
}

}  // namespace collbench
