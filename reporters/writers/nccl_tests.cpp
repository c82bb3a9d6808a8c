#include "reporters/writers/nccl_tests.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "collectives/core/text.hpp"
#include "reporters/escape.hpp"
#include "reporters/readers/vocabulary.hpp"
#include "reporters/writers/plain_text.hpp"

namespace collbench {
namespace {

struct Figures {
  double time_us = 0;
  double algbw = 0;
  double busbw = 0;
};

std::optional<Figures> figures_of(const NcclTest& test, const Result& result) {
  if (!result.rank_means_us) return std::nullopt;
  const RankMeans& means = *result.rank_means_us;
  const std::array times_us{means.first, means.mean, means.fastest, means.slowest};
  Figures figures{times_us.at(static_cast<std::size_t>(test.over_ranks))};
  if (figures.time_us > 0) {
    figures.algbw = static_cast<double>(result.key.bytes.value_or(0)) / figures.time_us / 1e3;
  }
  if (const auto* collective = find_named(logs::kLoggedCollectives, result.key.collective)) {
    figures.busbw = figures.algbw * logs::bus_factor(*collective, result.group_size.value_or(1));
  }
  return figures;
}

double mean_busbw(const NcclTest& test, const Report& report) {
  double sum = 0;
  double count = 0;
  for (const Result& result : report.results) {
    if (const auto figures = figures_of(test, result)) {
      sum += figures->busbw;
      ++count;
    }
  }
  return count > 0 ? sum / count : 0;
}

/// With as many decimals as fit, up to two, so that columns never run together.
std::string fitted(double value, std::size_t width) {
  for (const int decimals : {2, 1, 0}) {
    std::string text = fmt::format("{:{}.{}f}", value, width, decimals);
    if (text.size() == width) return text;
  }
  return fmt::format("{:{}.{}e}", value, width, width > 6 ? 1 : 0);
}

std::string_view their_name(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kNames{
      {{"float32", "float"},
       {"float16", "half"},
       {"float64", "double"},
       {"float8_e4m3", "f8e4m3"},
       {"float8_e5m2", "f8e5m2"},
       {"mean", "avg"},
       {"product", "prod"}}};
  for (const auto& [ours, theirs] : kNames) {
    if (ours == name) return theirs;
  }
  return name;
}

std::string half_row(const Figures& figures, const Result* checked) {
  std::string wrong = "N/A";
  if (checked != nullptr && checked->status != ResultStatus::unchecked) {
    const std::uint64_t least = checked->status == ResultStatus::wrong ? 1 : 0;
    wrong = fmt::format("{:g}",
                        static_cast<double>(std::max(checked->wrong_elements.value_or(0), least)));
  }
  return fmt::format("  {}  {}  {}  {:>6}", fitted(figures.time_us, 7), fitted(figures.algbw, 6),
                     fitted(figures.busbw, 6), wrong);
}

std::string row_start(const Result& result) {
  const CaseKey& key = result.key;
  // nccl-tests prints "sum" for send_recv, which has no op.
  const std::string op = key.op.value_or(key.collective == "send_recv" ? "sum" : "none");
  return fmt::format("{:12}  {:12}  {:>8}  {:>6}  {:6}", key.bytes.value_or(0),
                     result.count.value_or(0), their_name(key.dtype.value_or("")), their_name(op),
                     key.root.value_or(-1));
}

std::string unmeasured_row(const Result& result) {
  return fmt::format("# {} {}: {}\n", name_in(kResultStatuses, result.status), result.case_id,
                     one_line(result.reason.value_or("")));
}

std::string device_lines(const Report& report) {
  std::vector<std::size_t> group_of_rank(report.ranks.size());
  for (const Layout& layout : report.layouts) {
    for (std::size_t group = 0; group < layout.groups.size(); ++group) {
      for (const int rank : layout.groups[group]) {
        group_of_rank.at(static_cast<std::size_t>(rank)) = group;
      }
    }
  }
  std::string text;
  for (const RankInfo& rank : report.ranks) {
    std::string host = one_line(rank.host);
    std::ranges::replace(host, ' ', '_');
    text += fmt::format("#  Rank {:2} Group {:2} Pid {:6} on {:>10} device {:2} [{}] {}\n",
                        rank.rank, group_of_rank.at(static_cast<std::size_t>(rank.rank)), 0, host,
                        rank.local_rank.value_or(0), rank.pci_address.value_or("none"),
                        one_line(rank.gpu.value_or("CPU")));
  }
  return text;
}

std::string heading() {
  const auto line = [](const auto&... words) {
    return fmt::format(
        "# {0:>10}  {1:>12}  {2:>8}  {3:>6}  {4:>6}  {5:>7}  {6:>6}  {7:>6}  {8:>6}  {5:>7}  "
        "{6:>6}  {7:>6}  {8:>6}\n",
        words...);
  };
  return fmt::format("#\n#{:>74}{:>31}\n", "out-of-place", "in-place") +
         line("size", "count", "type", "redop", "root", "time", "algbw", "busbw", "#wrong") +
         line("(B)", "(elements)", "", "", "", "(us)", "(GB/s)", "(GB/s)", "");
}

std::string footer(const NcclTest& test, const Report& report) {
  const auto wrong = std::ranges::count(report.results, ResultStatus::wrong, &Result::status);
  const std::string_view speed = report.status == Status::slow ? " FAILED"
                                 : test.min_busbw_gbytes_s     ? " OK"
                                                               : "";
  return fmt::format(
      "# Out of bounds values : {} {}\n# Avg bus bandwidth    : {:g}{}\n#\n# Collective test "
      "concluded: {}\n",
      wrong, report.status == Status::wrong ? "FAILED" : "OK", mean_busbw(test, report), speed,
      test.program);
}

}  // namespace

std::string nccl_tests_opening(const NcclTest& test, const Report& report) {
  const bool multiplies = test.step_factor > 1;
  std::string text = fmt::format(
      "# collbench version {} backend={}\n# Collective test starting: {}\n"
      "# nThread 1 nGpus {} minBytes {} maxBytes {} step: {}({}) warmup iters: {} iters: {} agg "
      "iters: 1 validation: {} graph: {} unalign: {}\n",
      report.run.tool_version.value_or("unknown"), report.run.backend.value_or("unknown"),
      test.program, test.gpus, test.min_bytes, test.max_bytes,
      multiplies ? test.step_factor : test.step_bytes, multiplies ? "factor" : "bytes", test.warmup,
      test.iterations, test.checks, test.graph_launches, test.misalign);
  if (test.isolated) text += "# Blocking Enabled: an untimed barrier before each call\n";
  if (!test.both_placements) {
    text += "# This collective has one form only, so the second half of a row repeats the first\n";
  }
  return text + "#\n# Using devices\n" + device_lines(report) + heading();
}

std::string nccl_tests_row(const NcclTest& test, const Report& report, std::size_t index) {
  const Result& last = report.results.at(index);
  const auto second = figures_of(test, last);
  const bool is_second_half = test.both_placements && last.key.in_place == true && index > 0;
  const Result& out = is_second_half ? report.results[index - 1] : last;
  const auto first = figures_of(test, out);
  if (!second) return unmeasured_row(last);
  if (!first || (test.both_placements && !is_second_half)) return "";
  return row_start(out) + half_row(*first, &out) +
         half_row(*second, is_second_half ? &last : nullptr) + "\n";
}

std::string nccl_tests_closing(const NcclTest& test, const Report& report) {
  const bool finished = std::ranges::none_of(report.results, [](const Result& result) {
    return result.status == ResultStatus::hung || result.status == ResultStatus::failed;
  });
  const bool has_verdict = report.status == Status::passed || report.status == Status::slow ||
                           report.status == Status::wrong;
  const bool has_hung = report.status == Status::hung && !ended_on_failed_call(report);
  std::string text = finished && has_verdict
                         ? footer(test, report)
                         : fmt::format("# collbench: Test {} (exit code {})\n",
                                       has_hung ? "timeout" : "failure", report.exit_code);
  constexpr std::size_t kMostFindings = 20;
  for (const ShownFinding& shown : show_findings(report, kMostFindings).shown) {
    const std::string finding = finding_text(shown, Colour::off);
    for (const std::string_view line : split(trim(finding), '\n')) {
      text += fmt::format("# {}\n", line);
    }
  }
  return text;
}

std::optional<Finding> check_min_bandwidth(const NcclTest& test, const Report& report) {
  constexpr double kAllowance = 0.9;  // as in nccl-tests
  const double mean = mean_busbw(test, report);
  if (!test.min_busbw_gbytes_s || mean >= kAllowance * *test.min_busbw_gbytes_s) {
    return std::nullopt;
  }
  return make_finding(
      Reason::below_min_bandwidth,
      {{"measured_gbytes_s", mean}, {"expected_gbytes_s", *test.min_busbw_gbytes_s}});
}

}  // namespace collbench
