#include "tool/options/config.hpp"

#include <algorithm>

#include "collectives/core/files.hpp"
#include "collectives/core/json_record.hpp"
#include "collectives/core/names.hpp"
#include "collectives/core/saved_json.hpp"
#include "collectives/core/units.hpp"

namespace collbench {
namespace {

using nlohmann::json;

constexpr std::size_t kLargestConfigBytes = kMiB;

constexpr auto kPresets = std::to_array<Named<std::string_view>>({
#include "presets.inc"
});

constexpr std::array<Named<bool>, 2> kSwitches{
    {{true, "true", "yes on 1"}, {false, "false", "no off 0"}}};

const Option& option_for(const std::string& key, const std::vector<Option>& options) {
  std::vector<std::string> keys;
  for (const Option& option : options) {
    if (option.name == "config") continue;
    // A key that holds several values reads as well in the plural: "labels", "outputs".
    if (names_match(key, option.name, fmt::format("{}s", option.name))) return option;
    std::ranges::replace(keys.emplace_back(option.name), '-', '_');
  }
  reject_name("key", key, keys);
}

std::vector<std::string> values_of(const json& value, const Option& option) {
  if (option.kind == Option::Kind::toggle) {
    return {std::string(row_named(kSwitches, "true/false value", scalar_text(value)).name)};
  }
  if (!value.is_structured()) return {scalar_text(value)};
  if (option.kind == Option::Kind::value && (value.size() != 1 || value.is_object())) {
    throw UsageError("this key takes one value, not a list. Remove the brackets.");
  }
  std::vector<std::string> values;
  for (const auto& [name, item] : value.items()) {
    values.push_back((value.is_object() ? name + "=" : "") + scalar_text(item));
  }
  return values;
}

Arguments parse_config(std::string_view bytes, const std::string& source,
                       const std::vector<Option>& options) {
  const json config = parse_saved_json(bytes, source);
  if (!config.is_object()) {
    throw UsageError(R"({} must hold one JSON object, such as {{"sizes": "8:1M"}}.)", source);
  }
  Arguments arguments;
  for (const auto& [key, value] : config.items()) {
    if (key == "$schema" || key == "description") continue;
    std::string origin = source;
    try {
      const Option& option = option_for(key, options);
      origin = fmt::format("{} in {}", key, source);
      if (arguments.has(option.name)) {
        throw UsageError("this key appears twice, with different spellings. Keep one of them.");
      }
      if (!value.is_null()) arguments.set(option.name, values_of(value, option), origin);
    } catch (const UsageError& error) {
      throw UsageError("{}: {}", origin, error.what());
    }
  }
  return arguments;
}

}  // namespace

Arguments with_config_and_preset(Arguments flags, const std::vector<Option>& options) {
  if (const auto path = flags.value("config")) {
    if (is_device_or_pipe(*path)) {
      throw UsageError(
          "--config {} is a pipe or a device, but every rank must read it. Save it to a file.",
          *path);
    }
    flags.fall_back_on(parse_config(read_file(*path, kLargestConfigBytes), *path, options));
  }
  const auto preset =
      flags.parsed("preset", [](const auto& name) { return row_named(kPresets, "preset", name); });
  if (preset) {
    flags.set("preset", {std::string(preset->name)});
    flags.fall_back_on(
        parse_config(preset->value, fmt::format("the {} preset", preset->name), options));
  }
  return flags;
}

}  // namespace collbench
