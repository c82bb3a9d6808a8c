#include "reporters/readers/nccl_tests_rows.hpp"

#include <algorithm>
#include <cmath>

#include "collectives/core/data_type.hpp"
#include "collectives/core/secrets.hpp"
#include "reporters/readers/vocabulary.hpp"

namespace collbench::logs {
namespace {

std::optional<double> unless_negative(std::optional<double> figure) {
  return figure >= 0.0 ? figure : std::nullopt;
}

/// Among all_reduce and send_recv, which both print an op, no root and whole buffers.
std::optional<std::string> whole_with_op(const Result& fastest, std::optional<int> ranks,
                                         bool in_place_checked) {
  const double algbw = fastest.algbw_gbytes_s.value_or(0);
  const double busbw = fastest.busbw_gbytes_s.value_or(0);
  const bool precise = algbw >= 0.2;  // the table has two decimals
  if (in_place_checked || (precise && busbw > 1.2 * algbw)) return "all_reduce";
  if (fastest.status != ResultStatus::unchecked || (precise && ranks > 2)) return "send_recv";
  return std::nullopt;
}

}  // namespace

Result nccl_tests_case(std::uint64_t size, std::uint64_t count, std::string_view type,
                       std::string_view redop, int root) {
  Result row{.key = {.dtype = dtype_named(type), .bytes = size}, .count = count};
  if (!redop.empty() && redop != "none") row.key.op = op_named(redop);
  if (root >= 0) row.key.root = root;
  return row;
}

Result with_figures(Result row, const RowHalf& half) {
  row.key.in_place = half.in_place;
  row.time_us.mean = unless_negative(half.time_us);
  row.algbw_gbytes_s = unless_negative(half.algbw);
  row.busbw_gbytes_s = unless_negative(half.busbw);
  if (half.wrong) {
    row.status = *half.wrong == 0 ? ResultStatus::passed : ResultStatus::wrong;
    row.wrong_elements = static_cast<std::uint64_t>(std::min(std::abs(*half.wrong), 1e15));
  }
  return row;
}

std::optional<std::string> deduce_collective(std::span<const Result> rows,
                                             std::optional<int> ranks) {
  const Result& fastest = *std::ranges::max_element(rows, {}, [](const Result& row) {
    return std::pair(row.key.in_place != true, row.algbw_gbytes_s);
  });
  const auto* type = find_named(kDataTypes, fastest.key.dtype.value_or(""));
  if (type == nullptr || !fastest.count || ranks == 1) return std::nullopt;
  const bool in_parts = fastest.count.value_or(0) * type->bytes < fastest.key.bytes;
  // nccl-tests does not check all_to_all and send_recv in place.
  const bool in_place_checked = std::ranges::any_of(rows, [](const Result& row) {
    return row.key.in_place == true && row.status != ResultStatus::unchecked;
  });
  if (fastest.key.root) {
    if (in_parts) return std::nullopt;
    return fastest.key.op ? "reduce" : "broadcast";
  }
  if (fastest.key.op) {
    return in_parts ? "reduce_scatter" : whole_with_op(fastest, ranks, in_place_checked);
  }
  // hypercube alone of these has a bus factor of 1.
  const bool shares = fastest.busbw_gbytes_s < fastest.algbw_gbytes_s;
  if (!in_parts || !shares || fastest.status == ResultStatus::unchecked) return std::nullopt;
  return in_place_checked ? "all_gather" : "all_to_all";
}

void keep_variable(RunInfo& run, std::string_view name, std::string_view value) {
  const bool is_nccl = name.starts_with("NCCL_") || name.starts_with("RCCL_");
  if (is_nccl && !looks_secret(name, value)) run.variables[std::string(name)] = value;
}

}  // namespace collbench::logs
