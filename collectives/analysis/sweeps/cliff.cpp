#include "collectives/analysis/sweeps/cliff.hpp"

#include <algorithm>
#include <unordered_map>

namespace collbench {
namespace {

// A short call can run from the processor's caches, and leaving them costs several times the
// bandwidth on a healthy host. That does not apply to a long call.
constexpr double kLongCallUs = 1000;
constexpr double kCollapseAfterShortCall = 10;
constexpr double kCollapseAfterLongCall = 4;

// A change of protocol or algorithm costs up to about twice the time, or some microseconds.
constexpr double kInversion = 3;
constexpr double kSmallestInversionUs = 50;

/// Noise only adds time. So a point counts as slow by its fastest time, and other points are
/// compared with its usual time.
struct Point {
  const Result* result;
  std::uint64_t bytes;
  double usual_us;
  double fastest_us;

  double usual_gbytes_s() const { return static_cast<double>(bytes) / usual_us / 1e3; }
  double fastest_gbytes_s() const { return static_cast<double>(bytes) / fastest_us / 1e3; }
};
using Curve = std::vector<Point>;

std::optional<Point> point_of(const Result& result) {
  const double usual_us = result.time_us.typical().value_or(0);
  const std::uint64_t bytes = result.key.bytes.value_or(0);
  if (usual_us <= 0 || bytes == 0 || result.group_size == 1) return std::nullopt;
  const double fastest_us = result.time_us.min.value_or(0);
  return Point{&result, bytes, usual_us, fastest_us > 0 ? fastest_us : usual_us};
}

std::vector<Curve> sweeps_of(std::span<const Result> results) {
  std::unordered_map<std::string, std::size_t> index_of;
  std::vector<Curve> sweeps;
  for (const Result& result : results) {
    const auto point = point_of(result);
    if (!point) continue;
    const auto [entry, is_new] = index_of.try_emplace(sweep_id(result.key), sweeps.size());
    if (is_new) sweeps.emplace_back();
    sweeps[entry->second].push_back(*point);
  }
  for (Curve& sweep : sweeps) {
    if (!std::ranges::is_sorted(sweep, {}, &Point::bytes)) {
      std::ranges::stable_sort(sweep, {}, &Point::bytes);
    }
  }
  return sweeps;
}

/// The point that is furthest past its limit, and the one that it is compared with.
struct Worst {
  const Point* slow = nullptr;
  const Point* reference = nullptr;
  double excess = 1;

  void consider(const Point& point, const Point& other, double ratio_to_limit) {
    if (ratio_to_limit > excess && point.bytes != other.bytes) {
      *this = {&point, &other, ratio_to_limit};
    }
  }
};

Worst worst_collapse(const Curve& sweep) {
  Worst worst;
  const Point* peak = nullptr;
  double floor_gbytes_s = 0;
  for (const Point& point : sweep) {
    if (peak != nullptr && point.fastest_us >= kLongCallUs) {
      worst.consider(point, *peak, floor_gbytes_s / point.fastest_gbytes_s());
    }
    const double allowed_fall =
        point.usual_us < kLongCallUs ? kCollapseAfterShortCall : kCollapseAfterLongCall;
    if (point.usual_gbytes_s() / allowed_fall > floor_gbytes_s) {
      floor_gbytes_s = point.usual_gbytes_s() / allowed_fall;
      peak = &point;
    }
  }
  return worst;
}

Worst worst_inversion(const Curve& sweep) {
  Worst worst;
  const Point* quickest = &sweep.back();
  for (std::size_t i = sweep.size(); i-- > 0;) {
    const Point& point = sweep[i];
    const double limit_us =
        std::max(kInversion * quickest->usual_us, quickest->usual_us + kSmallestInversionUs);
    worst.consider(point, *quickest, point.fastest_us / limit_us);
    if (point.usual_us < quickest->usual_us) quickest = &point;
  }
  return worst;
}

Finding cliff_at(const Point& point, Reason reason, Evidence evidence) {
  evidence.insert({{"sweep", sweep_id(point.result->key)}, {"size_bytes", point.bytes}});
  Finding finding = make_finding(reason, std::move(evidence));
  finding.case_id = point.result->case_id;
  return finding;
}

std::optional<Finding> cliff_in(const Curve& sweep) {
  if (const Worst worst = worst_inversion(sweep); worst.slow != nullptr) {
    return cliff_at(*worst.slow, Reason::slower_than_larger_size,
                    {{"time_us", worst.slow->usual_us},
                     {"other_size_bytes", worst.reference->bytes},
                     {"other_time_us", worst.reference->usual_us}});
  }
  if (const Worst worst = worst_collapse(sweep); worst.slow != nullptr) {
    return cliff_at(*worst.slow, Reason::bandwidth_falls,
                    {{"measured_gbytes_s", worst.slow->usual_gbytes_s()},
                     {"peak_gbytes_s", worst.reference->usual_gbytes_s()},
                     {"peak_bytes", worst.reference->bytes}});
  }
  return std::nullopt;
}

}  // namespace

std::vector<Finding> find_cliffs(std::span<const Result> results) {
  std::vector<Finding> findings;
  for (const Curve& sweep : sweeps_of(results)) {
    if (auto finding = cliff_in(sweep)) findings.push_back(std::move(*finding));
  }
  return findings;
}

}  // namespace collbench
