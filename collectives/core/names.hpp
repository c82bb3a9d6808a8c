#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace collbench {

/// One value of an enumeration, as users and reports spell it.
template <class Value>
struct Named {
  Value value;
  std::string_view name;
  std::string_view aliases = {};  // separated by spaces
};

/// Whether the text is the name or one of its aliases, ignoring case, '-' and '_'.
bool names_match(std::string_view text, std::string_view name, std::string_view aliases = {});

/// The closest of the names, if one is close enough to be a typing error.
std::optional<std::string> nearest_name(std::string_view text,
                                        const std::vector<std::string>& names);

/// Throws a UsageError that suggests the nearest name and lists the choices.
[[noreturn]] void reject_name(std::string_view what, std::string_view text,
                              const std::vector<std::string>& names);

/// The row of a table (any range of rows with `name` and `aliases`) that the text names, or null.
template <class Table>
auto find_named(const Table& table, std::string_view text) -> decltype(&*std::begin(table)) {
  for (const auto& row : table) {
    if (names_match(text, row.name, row.aliases)) return &row;
  }
  return nullptr;
}

template <class Table>
const auto& row_named(const Table& table, std::string_view what, std::string_view text) {
  if (const auto* row = find_named(table, text)) return *row;
  std::vector<std::string> names;
  names.reserve(std::size(table));
  for (const auto& row : table) names.emplace_back(row.name);
  reject_name(what, text, names);
}

template <class Table, class Value>
constexpr std::string_view name_in(const Table& table, Value value) {
  for (const auto& row : table) {
    if (row.value == value) return row.name;
  }
  return {};
}

}  // namespace collbench
