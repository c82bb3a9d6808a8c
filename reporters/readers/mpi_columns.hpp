#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "collectives/results/result.hpp"
#include "reporters/readers/line.hpp"

namespace collbench::logs {

/// The heading of a table of OSU or IMB, which tells what each field of a row means.
class MpiColumns {
 public:
  enum class Fit : std::uint8_t {
    no_row,
    unknown,  // figures that this heading does not explain
    cut,
    no_time,  // such as a bandwidth of 0.00
    whole,
  };

  MpiColumns() = default;
  /// Each name is in lower case with no spaces: "avglatency(us)".
  explicit MpiColumns(std::vector<std::string> names) : names_(std::move(names)) {}

  bool empty() const { return names_.empty(); }

  /// Puts into `row` the fields that the words have. In a line that the file ends in, even the
  /// columns that are not kept must be whole.
  Fit read(Words words, bool is_unfinished, Result& row) const;

 private:
  std::vector<std::string> names_;
};

}  // namespace collbench::logs
