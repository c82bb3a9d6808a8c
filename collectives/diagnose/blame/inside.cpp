#include "collectives/diagnose/blame/inside.hpp"

#include <fmt/format.h>

#include <map>

#include "collectives/diagnose/blame/channels.hpp"
#include "collectives/diagnose/blame/threshold.hpp"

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

struct Yardstick {
  double gbytes_s;
  double threshold;
};

/// Hosts that differ are not noise as long as half of them agree with the middle one.
Yardstick yardstick_for(std::vector<double> speeds, double threshold) {
  constexpr double kDeviationsOfNoise = 4;
  if (speeds.empty()) return {0, threshold};
  std::ranges::sort(speeds);
  const double middle = speeds[speeds.size() / 2];
  std::vector<double> shares, deviations;
  for (const double gbytes_s : speeds) {
    shares.push_back(gbytes_s / middle);
    deviations.push_back(std::abs(shares.back() - 1));
  }
  std::ranges::sort(deviations);
  const double widened = std::min(threshold_above_noise(std::move(shares), threshold),
                                  kDeviationsOfNoise * deviations[(speeds.size() - 1) / 2]);
  if (widened > threshold) return {middle, widened};
  // The upper quartile, rounded down so that a fast quarter does not make the rest slow.
  return {std::max(middle, speeds[3 * (speeds.size() - 1) / 4]), threshold};
}

Finding noisy_insides(const std::string& test, double widened, double threshold) {
  return {.kind = FindingKind::noisy,
          .severity = Severity::warning,
          .message = fmt::format("hosts scatter so much among their own ranks that only what is "
                                 "{:.0f}% under them counts as slow, not {:.0f}% ({})",
                                 100 * widened, 100 * threshold, test),
          .advice = "Run on idle hosts, with a CPU bound to each rank."};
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
  const Yardstick yardstick = yardstick_for(std::move(speeds), threshold);
  const double expected = yardstick.gbytes_s;
  if (yardstick.threshold > threshold) {
    findings.push_back(noisy_insides(test, yardstick.threshold, threshold));
  }
  for (const auto& [host, inside] : hosts) {
    if (inside.wrong != nullptr) findings.push_back(corrupt_inside(*inside.wrong));
    if (inside.wrong != nullptr || inside.speeds_gbytes_s.empty()) continue;
    const double gbytes_s = std::ranges::max(inside.speeds_gbytes_s);
    if (gbytes_s >= (1 - yardstick.threshold) * expected) continue;
    findings.push_back(
        {.kind = FindingKind::slow_host,
         .severity = inside.retests_due > 0 ? Severity::warning : Severity::error,
         .hosts = {host},
         .message = fmt::format("{} is slow among its own ranks: {:.3g} GB/s, {:.0f}% under the "
                                "{:.3g} GB/s of comparable hosts ({})",
                                host, gbytes_s, 100 * (1 - gbytes_s / expected), expected, test),
         .advice = "Drain the host. Check its NVLinks, PCIe links and clocks, and what else runs "
                   "on it. `collbench diagnose` on that host alone pairs its ranks.",
         .evidence = {{"measured_gbytes_s", gbytes_s}, {"expected_gbytes_s", expected}}});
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
