#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "reporters/readers/logged_test.hpp"

// What the text and the JSON of nccl-tests have in common.
namespace collbench::logs {

/// The start of a row. `redop` may be "none" or empty, and `root` -1.
Result nccl_tests_case(std::uint64_t size, std::uint64_t count, std::string_view type,
                       std::string_view redop, int root);

/// The figures of one placement.
struct RowHalf {
  bool in_place = false;
  std::optional<double> time_us, algbw, busbw;
  std::optional<double> wrong;  // empty when unchecked
};

Result with_figures(Result row, const RowHalf& half);

/// The one collective whose table looks like these rows, if only one does.
std::optional<std::string> deduce_collective(std::span<const Result> rows,
                                             std::optional<int> ranks);

/// Keeps a variable of NCCL's, unless it may hold a secret.
void keep_variable(RunInfo& run, std::string_view name, std::string_view value);

}  // namespace collbench::logs
