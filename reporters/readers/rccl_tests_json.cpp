#include "reporters/readers/rccl_tests_json.hpp"

#include "reporters/readers/json_values.hpp"
#include "reporters/readers/nccl_tests_rows.hpp"
#include "reporters/readers/vocabulary.hpp"

namespace collbench::logs {
namespace {

/// rccl-tests counts processes as `ranks`, and a build without MPI writes only `gpus`.
std::optional<int> rank_count(const Json& row) {
  const auto count = [&](const char* key) { return process_count(text_of(at(row, key))); };
  if (!count("ranks")) return count("gpus");
  const std::int64_t ranks = std::int64_t{*count("ranks")} * count("gpusPerRank").value_or(1);
  return process_count(std::to_string(ranks));
}

bool read_rccl_row(const Json& row, LoggedTest& test) {
  const auto size = number_at<std::uint64_t>(row, "size");
  const std::string placement = text_of(at(row, "inPlace"));
  RowHalf figures{placement == "1" || placement == "true", number_at<double>(row, "time"),
                  number_at<double>(row, "algBw"), number_at<double>(row, "busBw")};
  if (!size || !figures.time_us) return false;
  if (const std::string wrong = text_of(at(row, "wrong")); !wrong.empty() && wrong != "N/A") {
    figures.wrong = number<double>(wrong).value_or(1);
  }
  Result start = nccl_tests_case(*size, 0, text_of(at(row, "type")), text_of(at(row, "redop")), -1);
  start.count.reset();
  start.key.collective = collective_named(text_of(at(row, "name")));
  if (!test.collective && !start.key.collective.empty()) test.collective = start.key.collective;
  test.report.run.world_size = rank_count(row);
  test.add(with_figures(std::move(start), figures));
  return true;
}

}  // namespace

bool is_rccl_tests_json(std::string_view json) {
  const auto has = [&](std::string_view key) { return json.find(key) != std::string_view::npos; };
  return !has("\"schema_version\"") && has("\"inPlace\"");
}

LoggedTest read_rccl_tests_json(std::string_view json) {
  LoggedTest test{.report = {.run = {.tool = "rccl-tests"}}};
  // A row has no object inside it. Read apart, the rows of a file that was cut short are kept.
  for (std::size_t start = json.find('{'); start != std::string_view::npos;) {
    const std::size_t end = json.find('}', start);
    const std::string_view row =
        json.substr(start, end == std::string_view::npos ? end : end - start + 1);
    if (!read_rccl_row(Json::parse(row, nullptr, false), test)) ++test.broken_rows;
    start = json.find('{', start + row.size());
  }
  if (test.cases.results().empty() && test.broken_rows > 0) {
    throw UsageError("it is a damaged rccl-tests JSON file. Use the test's text output instead.");
  }
  // There is no footer to count wrong elements, so a row that cannot be read may hide some.
  test.footers = trim(json).ends_with(']') && test.broken_rows == 0 ? 1 : 0;
  return test;
}

}  // namespace collbench::logs
