#pragma once

#include <cstdint>
#include <initializer_list>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace collbench {

/// The fields of a JSON object that a person may have written. A null counts as left out, and a
/// number may be given as text. Every call throws UsageError, with the key, for a wrong value.
class JsonRecord {
 public:
  explicit JsonRecord(const nlohmann::json& object);

  void allow_only(std::initializer_list<std::string_view> keys) const;

  const nlohmann::json* find(std::string_view key) const;
  bool has(std::string_view key) const { return find(key) != nullptr; }

  std::optional<std::string> text(std::string_view key) const;
  std::optional<bool> flag(std::string_view key) const;
  /// From 0 to `most`.
  std::optional<double> number(std::string_view key, double most) const;
  /// It may be left out only if there is an `otherwise`.
  std::uint64_t whole(std::string_view key, std::uint64_t least, std::uint64_t most,
                      std::optional<std::uint64_t> otherwise = std::nullopt) const;
  /// A lone value counts as a list of one.
  std::span<const nlohmann::json> list(std::string_view key) const;
  std::vector<std::string> texts(std::string_view key) const;

 private:
  const nlohmann::json& object_;
};

/// A string, number or boolean as it would be typed in a flag. Throws UsageError for any other.
std::string scalar_text(const nlohmann::json& value);

}  // namespace collbench
