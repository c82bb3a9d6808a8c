#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "collectives/core/errors.hpp"

namespace collbench {

/// What the user asked for, as text by flag name, from the command line or a config file.
class Arguments {
 public:
  struct Entry {
    std::vector<std::string> values;  // a toggle holds "true" or "false"
    std::string origin;               // for errors: "--sizes", or "sizes in night.json"
  };
  using Entries = std::map<std::string, Entry, std::less<>>;

  std::vector<std::string> operands;
  std::vector<std::string> command_line;  // the words after the program's name

  void set(std::string_view name, std::vector<std::string> values, std::string origin = {});
  /// Takes from `weaker` whatever is not given here.
  void fall_back_on(const Arguments& weaker);

  const Entries& entries() const { return entries_; }
  bool has(std::string_view name) const { return entries_.contains(name); }
  bool toggle(std::string_view name) const { return value(name) == "true"; }
  std::optional<std::string> value(std::string_view name) const;
  std::vector<std::string> values(std::string_view name) const;

  /// Runs `action`, and puts where the flag came from in front of any UsageError.
  template <class Action>
  auto blaming(std::string_view name, const Action& action) const {
    try {
      return action();
    } catch (const UsageError& error) {
      throw UsageError("{}: {}", origin(name), error.what());
    }
  }

  /// `parse(value)`, if the flag is given.
  template <class Parse>
  auto parsed(std::string_view name, const Parse& parse) const {
    using Value = std::decay_t<std::invoke_result_t<Parse, const std::string&>>;
    const auto text = value(name);
    return text ? blaming(name, [&] { return std::optional<Value>(parse(*text)); }) : std::nullopt;
  }

  std::optional<std::uint64_t> whole_number(std::string_view name, std::uint64_t least,
                                            std::uint64_t most) const;

 private:
  std::string origin(std::string_view name) const;

  Entries entries_;
};

}  // namespace collbench
