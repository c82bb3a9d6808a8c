#include "collectives/analysis/history/noise.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

namespace collbench {
namespace {

constexpr std::size_t kLevels = 48;
/// One figure for each candidate standard deviation.
using ByLevel = std::array<double, kLevels>;

/// From 0.05% to 260%.
constexpr ByLevel kDeviations = [] {
  ByLevel deviations{0.0005};
  for (std::size_t i = 1; i < kLevels; ++i) deviations[i] = 1.2 * deviations[i - 1];
  return deviations;
}();

ByLevel normalised(ByLevel weights) {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= total;
  return weights;
}

/// Before any data: a few percent, give or take a factor of fifty.
ByLevel vague_prior() {
  constexpr double kTypical = 0.05;
  constexpr double kLogWidth = 2;
  ByLevel weights;
  for (std::size_t i = 0; i < kLevels; ++i) {
    weights[i] = std::exp(-std::pow(std::log(kDeviations[i] / kTypical) / kLogWidth, 2) / 2);
  }
  return normalised(weights);
}

ByLevel likelihood(const Scatter& scatter) {
  ByLevel logs;
  for (std::size_t i = 0; i < kLevels; ++i) {
    logs[i] = -scatter.degrees_of_freedom * std::log(kDeviations[i]) -
              scatter.sum_of_squares / (2 * kDeviations[i] * kDeviations[i]);
  }
  const double largest = std::ranges::max(logs);
  for (double& value : logs) value = std::exp(value - largest);
  return logs;
}

/// Each quantity's belief in each level, under the prior that the others' beliefs make.
std::vector<ByLevel> beliefs_in_levels(std::span<const Scatter> scatters) {
  constexpr int kRounds = 40;
  constexpr double kVagueWeight = 0.1;  // of one quantity's
  const ByLevel vague = vague_prior();
  std::vector<ByLevel> likelihoods(scatters.size());
  std::ranges::transform(scatters, likelihoods.begin(), likelihood);
  std::vector<ByLevel> beliefs(scatters.size(), ByLevel{});
  ByLevel everyone{};
  for (int round = 0; round < kRounds; ++round) {
    ByLevel next{};
    for (std::size_t q = 0; q < beliefs.size(); ++q) {
      ByLevel& belief = beliefs[q];
      for (std::size_t i = 0; i < kLevels; ++i) {
        belief[i] =
            likelihoods[q][i] * (kVagueWeight * vague[i] + std::max(everyone[i] - belief[i], 0.0));
      }
      belief = normalised(belief);
      for (std::size_t i = 0; i < kLevels; ++i) next[i] += belief[i];
    }
    everyone = next;
  }
  return beliefs;
}

double normal_tail(double deviation) { return std::erfc(deviation / std::numbers::sqrt2) / 2; }

/// Where a falling function comes down to `probability`, by bisection on a log scale.
template <class Tail>
double solve(const Tail& tail, double probability) {
  double low = 1e-4;
  double high = 30;
  while (high > 1.001 * low) {
    const double middle = std::sqrt(low * high);
    (tail(middle) > probability ? low : high) = middle;
  }
  return high;
}

}  // namespace

double normal_quantile_above(double probability) { return solve(normal_tail, probability); }

std::vector<double> noise_bounds(std::span<const Scatter> scatters, double probability) {
  std::vector<double> bounds;
  bounds.reserve(scatters.size());
  for (const ByLevel& belief : beliefs_in_levels(scatters)) {
    const auto tail = [&](double deviation) {
      double sum = 0;
      for (std::size_t i = 0; i < kLevels; ++i) {
        const bool matters = belief[i] > probability / 1000 && deviation < 8 * kDeviations[i];
        if (matters) sum += belief[i] * normal_tail(deviation / kDeviations[i]);
      }
      return sum;
    };
    bounds.push_back(solve(tail, probability));
  }
  return bounds;
}

}  // namespace collbench
