#include "collectives/diagnose/blame/inside.hpp"

#include <cmath>
#include <map>

#include "collectives/diagnose/blame/threshold.hpp"

namespace collbench {
namespace {

struct Inside {
  std::vector<double> speeds_gbytes_s;
  int retests_due = 0;
  int short_of_cpu = 0;  // of its measurements
  const PairMeasurement* wrong = nullptr;
};
using Insides = std::map<std::string, Inside>;  // by host

Finding corrupt_inside(const PairMeasurement& wrong, const std::vector<std::string>& hosts) {
  return make_finding(Reason::corrupts_inside,
                      {{"detail", wrong.detail.value_or(wrong.test)}, {"drained", !hosts.empty()}},
                      {}, hosts);
}

struct Expected {
  double gbytes_s;
  double threshold;
};

/// Hosts that differ are not noise as long as half of them agree with the middle one.
Expected expected_from(std::vector<double> speeds, double threshold) {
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

void compare(const std::string& test, const Insides& hosts, double threshold,
             std::vector<Finding>& findings) {
  const auto is_wrong = [](const auto& host) { return host.second.wrong != nullptr; };
  if (hosts.size() > 1 && std::ranges::all_of(hosts, is_wrong)) {
    findings.push_back(corrupt_inside(*hosts.begin()->second.wrong, {}));
    return;
  }
  std::vector<double> speeds;
  for (const auto& [host, inside] : hosts) {
    if (!inside.speeds_gbytes_s.empty()) speeds.push_back(std::ranges::max(inside.speeds_gbytes_s));
  }
  const Expected usual = expected_from(std::move(speeds), threshold);
  const double expected = usual.gbytes_s;
  if (usual.threshold > threshold) {
    findings.push_back(make_finding(Reason::figures_scatter, {{"inside_test", test},
                                                              {"widened_share", usual.threshold},
                                                              {"threshold_share", threshold}}));
  }
  for (const auto& [host, inside] : hosts) {
    if (inside.wrong != nullptr) findings.push_back(corrupt_inside(*inside.wrong, {host}));
    if (inside.wrong != nullptr || inside.speeds_gbytes_s.empty()) continue;
    const double gbytes_s = std::ranges::max(inside.speeds_gbytes_s);
    if (gbytes_s >= (1 - usual.threshold) * expected) continue;
    if (inside.short_of_cpu > 0) {
      findings.push_back(make_finding(Reason::short_of_cpu, {{"samples", inside.short_of_cpu},
                                                             {"busy_hosts", std::vector{host}}}));
      continue;
    }
    const bool is_confirmed = inside.retests_due <= 0;
    findings.push_back(make_finding(Reason::slow_inside,
                                    {{"measured_gbytes_s", gbytes_s},
                                     {"expected_gbytes_s", expected},
                                     {"shortfall_share", 1 - gbytes_s / expected},
                                     {"inside_test", test},
                                     {is_confirmed ? "drained" : "unconfirmed", true}},
                                    {}, {host}));
    if (!is_confirmed) findings.back().severity = Severity::warning;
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
    if (5 * measurement.cpu_wait_us.value_or(0) > median_of(measurement.samples_us)) {
      ++inside.short_of_cpu;
    }
    if (measurement.round) inside.retests_due += measurement.retest ? -1 : 2;
    if (const double gbytes_s = measurement.bandwidth_gbytes_s.value_or(0); gbytes_s > 0) {
      inside.speeds_gbytes_s.push_back(gbytes_s);
    }
  }
  std::vector<Finding> findings;
  for (const auto& [test, hosts] : tests) compare(test, hosts, threshold, findings);
  return findings;
}

}  // namespace collbench
