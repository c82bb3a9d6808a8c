#include "reporters/readers/nccl_tests_json.hpp"

#include "collectives/core/version.hpp"
#include "reporters/readers/json_values.hpp"
#include "reporters/readers/nccl_tests_rows.hpp"
#include "reporters/readers/vocabulary.hpp"

namespace collbench::logs {
namespace {

/// The text up to its last closing bracket, and then the brackets that are still open there.
std::string closed(std::string_view text) {
  std::string open;
  std::size_t kept = 0;
  std::size_t depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (in_string && letter == '\\') ++i;
    if (letter == '"') in_string = !in_string;
    if (in_string) continue;
    if (letter == '{' || letter == '[') open += letter == '{' ? '}' : ']';
    if ((letter == '}' || letter == ']') && !open.empty()) {
      open.pop_back();
      kept = i + 1;
      depth = open.size();
    }
  }
  return std::string(text.substr(0, kept))
      .append(open.rend() - static_cast<std::ptrdiff_t>(depth), open.rend());
}

void read_config(const Json& config, LoggedTest& test) {
  if (!config.is_object()) return;
  test.iterations = number_at<std::uint64_t>(config, "iterations");
  test.graph = number_at<int>(config, "graph") > 0;
  test.timing = text_of(at(config, "blocking_collectives")) == "true" ? "isolated" : "pipelined";
  // It lists only the first GPU of each process.
  const int per_process = std::clamp(number_at<int>(config, "nthreads").value_or(1), 1, 32) *
                          std::clamp(number_at<int>(config, "ngpus").value_or(1), 1, 128);
  for (const Json& device : at(config, "devices")) {
    constexpr std::size_t kMostRanks = 1 << 20;
    for (int i = 0; i < per_process && test.colours.size() < kMostRanks; ++i) {
      RankInfo rank{.rank = static_cast<int>(test.colours.size()),
                    .host = text_of(at(device, "hostname"))};
      if (device.contains("device_info")) rank.gpu = text_of(at(device, "device_info"));
      if (i == 0 && device.contains("device_hex")) {
        rank.pci_address = text_of(at(device, "device_hex"));
      }
      test.report.ranks.push_back(std::move(rank));
      test.colours.push_back(number_at<std::uint64_t>(device, "group").value_or(0));
    }
  }
}

void read_row(const Json& row, LoggedTest& test) {
  const auto size = number_at<std::uint64_t>(row, "size");
  if (!size) {
    ++test.broken_rows;
    return;
  }
  const Result start = nccl_tests_case(*size, number_at<std::uint64_t>(row, "count").value_or(0),
                                       text_of(at(row, "type")), text_of(at(row, "redop")),
                                       number_at<int>(row, "root").value_or(-1));
  for (const bool in_place : {false, true}) {
    const Json& half = at(row, in_place ? "in_place" : "out_of_place");
    if (!half.is_object()) continue;
    RowHalf figures{in_place, number_at<double>(half, "time"), number_at<double>(half, "alg_bw"),
                    number_at<double>(half, "bus_bw")};
    if (!at(half, "nwrong").is_null()) {
      figures.wrong = number_at<double>(half, "nwrong").value_or(1);
    }
    test.add(with_figures(start, figures));
  }
}

void read_run(const Json& root, LoggedTest& test) {
  RunInfo& run = test.report.run;
  const Json& args = at(root, "args");
  if (args.is_array() && !args.empty()) {
    test.collective = collective_of_program(text_of(args.front()));
  }
  if (const auto code = number_at<int>(root, "nccl_version")) {
    run.libraries["nccl"] = nccl_version_name(*code);
  }
  for (const Json& entry : at(root, "env")) {
    const std::string text = text_of(entry);
    const std::size_t equals = text.find('=');
    if (equals != std::string::npos) {
      keep_variable(run, text.substr(0, equals), text.substr(equals + 1));
    }
  }
}

}  // namespace

bool is_nccl_tests_json(std::string_view json) {
  const auto has = [&](std::string_view key) { return json.find(key) != std::string_view::npos; };
  return !has("\"schema_version\"") && (has("\"nccl_version\"") || has("\"out_of_place\""));
}

LoggedTest read_nccl_tests_json(std::string_view json) {
  const Json root = Json::parse(closed(json), nullptr, false);
  if (!root.is_object()) {
    throw UsageError("it is a damaged nccl-tests JSON file. Use the test's text output instead.");
  }
  Log log;
  LoggedTest& test = log.start(Tool::nccl_tests);
  read_run(root, test);
  read_config(at(root, "config"), test);
  for (const Json& row : at(root, "results")) read_row(row, test);

  const Json& bounds = at(root, "out_of_bounds");
  test.says_wrong =
      number_at<double>(bounds, "count") > 0.0 || text_of(at(bounds, "okay")) == "false";
  test.says_slow = text_of(at(at(root, "average_bus_bandwidth"), "okay")) == "false";
  test.footers = bounds.is_object() ? 1 : 0;
  for (const Json& error : at(root, "errors")) {
    if (test.footers == 0 && !text_of(error).empty()) log.record_death(text_of(error));
  }
  return std::move(test);
}

}  // namespace collbench::logs
