#include "collectives/verdict/inside.hpp"

#include <fmt/format.h>

#include <map>

#include "collectives/verdict/channels.hpp"
#include "collectives/verdict/quantile.hpp"

namespace collbench {
namespace {

struct Inside {
  std::vector<double> speeds_gbytes_s;
  int retests_due = 0;
  const PairMeasurement* wrong = nullptr;
};
using Insides = std::map<std::string, Inside>;  // by host

Finding corrupt_inside(const PairMeasurement& wrong) {
  return {.kind = FindingKind::corrupt_host,
          .hosts = {wrong.from},
          .message = fmt::format("{} corrupts data among its own ranks ({})", wrong.from,
                                 wrong.detail.value_or(wrong.test)),
          .advice =
              "Drain the host and distrust recent jobs on it. `collbench diagnose` on that "
              "host alone pairs its ranks."};
}

Finding corrupt_everywhere(const PairMeasurement& wrong) {
  return {.kind = FindingKind::corrupt_host,
          .message = fmt::format("every host gets wrong data among its own ranks ({})",
                                 wrong.detail.value_or(wrong.test)),
          .advice = "Look at what all hosts share: the library, the driver and their variables."};
}

void compare(const std::string& test, const Insides& hosts, double threshold,
             std::vector<Finding>& findings) {
  const auto is_wrong = [](const auto& host) { return host.second.wrong != nullptr; };
  if (hosts.size() > 1 && std::ranges::all_of(hosts, is_wrong)) {
    findings.push_back(corrupt_everywhere(*hosts.begin()->second.wrong));
    return;
  }
  std::vector<double> speeds;
  for (const auto& [host, inside] : hosts) {
    if (!inside.speeds_gbytes_s.empty()) speeds.push_back(std::ranges::max(inside.speeds_gbytes_s));
  }
  const double expected = upper_median(speeds);
  for (double& gbytes_s : speeds) gbytes_s /= expected;
  threshold = threshold_above_noise(std::move(speeds), threshold);
  for (const auto& [host, inside] : hosts) {
    if (inside.wrong != nullptr) findings.push_back(corrupt_inside(*inside.wrong));
    if (inside.wrong != nullptr || inside.speeds_gbytes_s.empty()) continue;
    const double gbytes_s = std::ranges::max(inside.speeds_gbytes_s);
    if (gbytes_s >= (1 - threshold) * expected) continue;
    findings.push_back(
        {.kind = FindingKind::slow_host,
         .severity = inside.retests_due > 0 ? Severity::warning : Severity::error,
         .hosts = {host},
         .message = fmt::format("{} is slow among its own ranks: {:.3g} GB/s, {:.0f}% under the "
                                "{:.3g} GB/s of comparable hosts ({})",
                                host, gbytes_s, 100 * (1 - gbytes_s / expected), expected, test),
         .advice = "Drain the host. Check its NVLinks, PCIe links and clocks, and what else runs "
                   "on it. `collbench diagnose` on that host alone pairs its ranks."});
  }
}

}  // namespace

std::vector<Finding> compare_insides(std::span<const PairMeasurement> measurements,
                                     double threshold) {
  std::map<std::string, Insides> tests;
  for (const PairMeasurement& measurement : measurements) {
    if (!is_inside_host(measurement)) continue;
    Inside& inside = tests[measurement.test][measurement.from];
    if (measurement.status == PairStatus::wrong) inside.wrong = &measurement;
    if (could_be_retested(measurement)) inside.retests_due += measurement.retest ? -1 : 2;
    if (const double gbytes_s = measurement.bandwidth_gbytes_s.value_or(0); gbytes_s > 0) {
      inside.speeds_gbytes_s.push_back(gbytes_s);
    }
  }
  std::vector<Finding> findings;
  for (const auto& [test, hosts] : tests) compare(test, hosts, threshold, findings);
  return findings;
}

}  // namespace collbench
