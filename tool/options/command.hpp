#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tool/options/arguments.hpp"

namespace collbench {

/// A flag, described as data so that the command line, config files and completion all share it.
struct Option {
  enum class Kind : std::uint8_t {
    toggle,    // no value
    value,     // one value; the last one wins
    repeated,  // one value each time that it is given
    files,     // every word up to the next flag
  };
  std::string_view name;  // without the dashes
  Kind kind = Kind::value;
  std::string_view value_name;
  std::string_view help;
  std::string_view group = "Options";
  char letter = 0;  // of its short form, if it has one
};

struct Command {
  std::string_view name;
  std::string_view summary;
  std::string_view examples;
  std::string_view operands;  // names the words that are not flags; empty when it takes none
  std::string_view operands_help;
  std::vector<Option> options;
  int (*run)(const Arguments& arguments);
};

}  // namespace collbench
