#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace collbench {

/// One figure, name or list that a finding rests on. Empty for what is unknown.
struct EvidenceValue {
  using Numbers = std::vector<std::int64_t>;
  using Texts = std::vector<std::string>;

  EvidenceValue() = default;
  EvidenceValue(bool flag) : value(flag) {}
  EvidenceValue(std::integral auto number) : value(static_cast<std::int64_t>(number)) {}
  EvidenceValue(double number) : value(number) {}
  EvidenceValue(const std::convertible_to<std::string_view> auto& text)
      : value(std::string(text)) {}
  template <std::integral Number>
  EvidenceValue(const std::vector<Number>& numbers)
      : value(Numbers(numbers.begin(), numbers.end())) {}
  EvidenceValue(Texts texts) : value(std::move(texts)) {}
  template <class Value>
  EvidenceValue(const std::optional<Value>& known)
      : EvidenceValue(known ? EvidenceValue(*known) : EvidenceValue()) {}

  bool operator==(const EvidenceValue&) const = default;

  std::variant<std::monostate, bool, std::int64_t, double, std::string, Numbers, Texts> value;
};

/// An empty text counts as unknown.
inline EvidenceValue unless_empty(const std::string& text) {
  return text.empty() ? EvidenceValue() : text;
}

/// By name. A name ends in its unit, if it has one: `_us`, `_s`, `_bytes`, `_gbytes_s` or `_share`.
using Evidence = std::map<std::string, EvidenceValue, std::less<>>;

/// The named value, or a default one if it is missing or has another type.
template <class Value>
Value evidence_as(const Evidence& evidence, std::string_view name) {
  const auto found = evidence.find(name);
  const Value* value = found == evidence.end() ? nullptr : std::get_if<Value>(&found->second.value);
  return value != nullptr ? *value : Value();
}

}  // namespace collbench
