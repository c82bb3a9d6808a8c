#include "reporters/readers/case_table.hpp"

#include <algorithm>
#include <utility>

namespace collbench::logs {
namespace {

void merge_times(Result& result, const Result& row) {
  TimeStatistics& time = result.time_us;
  if (!time.mean || !row.time_us.mean) return;
  const std::uint64_t added = row.samples.value_or(1);
  const std::uint64_t samples = result.samples.value_or(1) + added;
  const double share = static_cast<double>(added) / static_cast<double>(samples);
  result.samples = samples;
  time = {
      .mean = *time.mean + share * (*row.time_us.mean - *time.mean),
      .min = std::min(time.min.value_or(*time.mean), row.time_us.min.value_or(*row.time_us.mean)),
      .max = std::max(time.max.value_or(*time.mean), row.time_us.max.value_or(*row.time_us.mean))};

  // The harmonic mean of rates is the rate of the mean time.
  const auto merge_rate = [&](std::optional<double>& rate, std::optional<double> other) {
    if (!rate || !other) return;
    rate = *rate > 0 && *other > 0 ? 1 / ((1 - share) / *rate + share / *other) : 0;
  };
  merge_rate(result.algbw_gbytes_s, row.algbw_gbytes_s);
  merge_rate(result.busbw_gbytes_s, row.busbw_gbytes_s);
}

}  // namespace

void CaseTable::add(Result row) {
  row.case_id = case_id(row.key);
  const auto [entry, is_new] = index_by_id_.try_emplace(row.case_id, results_.size());
  if (is_new) {
    results_.push_back(std::move(row));
    return;
  }
  Result& result = results_[entry->second];
  merge_times(result, row);
  if (row.wrong_elements) {
    result.wrong_elements = result.wrong_elements.value_or(0) + *row.wrong_elements;
  }
  if (row.status == ResultStatus::wrong) result.status = row.status;
}

std::vector<Result> CaseTable::take() {
  index_by_id_.clear();
  return std::exchange(results_, {});
}

}  // namespace collbench::logs
