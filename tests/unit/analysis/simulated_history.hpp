#pragma once

#include <fmt/format.h>

#include <cmath>
#include <functional>
#include <random>
#include <vector>

#include "collectives/analysis/history/trends.hpp"
#include "collectives/core/units.hpp"
#include "collectives/results/trend.hpp"

namespace collbench::simulated {

/// Each kind has a standard deviation of 3%, apart from its outliers and modes.
enum class Noise : std::uint8_t {
  normal,
  student,        // Student's t with 3 degrees of freedom
  outliers,       // one time in twenty is 1.2 to 10 times as long
  launch_modes,   // three launches in ten take 3.4 times as long in every case
  close_modes,    // or 1.3 times as long
  case_modes,     // each case by itself takes twice as long in one launch of five
  whole_launches  // Student's t, and most of it is common to all cases of a launch
};

inline constexpr std::array<Named<Noise>, 7> kNoises{{{Noise::normal, "normal"},
                                                      {Noise::student, "Student's t"},
                                                      {Noise::outliers, "outliers"},
                                                      {Noise::launch_modes, "launch modes 3.4x"},
                                                      {Noise::close_modes, "launch modes 1.3x"},
                                                      {Noise::case_modes, "case modes 2x"},
                                                      {Noise::whole_launches, "whole launches"}}};

inline std::string start_of_night(std::size_t night) {
  constexpr std::time_t kFirst = 1767232800;  // 2026-01-01T02:00:00Z
  return format_utc(std::chrono::system_clock::from_time_t(kFirst) + std::chrono::days(night));
}

/// By how much a case takes longer in a night. Both count from 0.
using Change = std::function<double(std::size_t night, std::size_t index)>;

inline double unchanged(std::size_t, std::size_t) { return 1; }

class Cluster {
 public:
  Cluster(Noise noise, std::size_t cases, std::uint64_t seed = 1)
      : noise_(noise), cases_(cases), random_(seed) {}

  /// The cases form sweeps of six sizes.
  std::vector<Report> nights(std::size_t count, const Change& change = unchanged) {
    std::vector<Report> reports(count);
    for (std::size_t night = 0; night < count; ++night) {
      Report& report = reports[night];
      report.run = {.backend = "mpi",
                    .world_size = 4,
                    .started_at = start_of_night(night),
                    .source = fmt::format("night{}", night + 1)};
      const double of_launch = launch_factor();
      for (std::size_t i = 0; i < cases_; ++i) {
        const CaseKey key{.collective = fmt::format("sweep{}", i / 6),
                          .bytes = kKiB << (3 * (i % 6))};
        const double time_us = 100 * change(night, i) * of_launch * case_factor();
        report.results.push_back({.case_id = case_id(key),
                                  .key = key,
                                  .status = ResultStatus::passed,
                                  .time_us = {.median = time_us}});
      }
      set_status(report);
    }
    return reports;
  }

  std::size_t between(std::size_t least, std::size_t most) {
    return std::uniform_int_distribution(least, most)(random_);
  }

 private:
  bool chance(double share) { return std::bernoulli_distribution(share)(random_); }
  double student() { return std::student_t_distribution(3.0)(random_) / std::sqrt(3.0); }

  double launch_factor() {
    if (noise_ == Noise::launch_modes) return chance(0.3) ? 3.4 : 1;
    if (noise_ == Noise::close_modes) return chance(0.3) ? 1.3 : 1;
    return noise_ == Noise::whole_launches ? std::exp(0.028 * student()) : 1;
  }

  double case_factor() {
    if (noise_ == Noise::student) return std::exp(0.03 * student());
    if (noise_ == Noise::whole_launches) return std::exp(0.011 * student());
    const double factor = 1 + std::normal_distribution(0.0, 0.03)(random_);
    if (noise_ == Noise::case_modes && chance(0.2)) return 2 * factor;
    if (noise_ != Noise::outliers || !chance(0.05)) return factor;
    return factor * std::exp(std::uniform_real_distribution(0.18, 2.3)(random_));
  }

  Noise noise_;
  std::size_t cases_;
  std::mt19937_64 random_;
};

struct Found {
  std::size_t night;
  Finding finding;
};

inline std::vector<Found> trends_in(std::vector<Report> reports) {
  add_histories(reports);
  std::vector<Found> found;
  for (std::size_t night = 0; night < reports.size(); ++night) {
    for (const Finding& finding : reports[night].findings) {
      if (is_trend(finding)) found.push_back({night, finding});
    }
  }
  return found;
}

inline constexpr std::size_t kNights = 60;

/// The share of unchanged histories in which anything is found.
inline double false_alarm_rate(Cluster cluster, int trials) {
  int alarms = 0;
  for (int trial = 0; trial < trials; ++trial) {
    alarms += !trends_in(cluster.nights(kNights)).empty();
  }
  return static_cast<double>(alarms) / trials;
}

/// The share of 10% steps of the first cases that give one finding, within one night of the truth.
inline double dating_rate(Cluster cluster, std::size_t moved_cases, int trials) {
  int dated = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const std::size_t first = cluster.between(10, kNights - 10);
    const auto found = trends_in(cluster.nights(kNights, [&](std::size_t night, std::size_t index) {
      return night >= first && index < moved_cases ? 1.1 : 1;
    }));
    dated += found.size() == 1 && reason_of(found[0].finding) == Reason::step_slower &&
             found[0].night + 1 >= first && found[0].night <= first + 1;
  }
  return static_cast<double>(dated) / trials;
}

}  // namespace collbench::simulated
