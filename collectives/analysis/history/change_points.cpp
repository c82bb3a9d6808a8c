#include "collectives/analysis/history/change_points.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>
#include <tuple>

#include "collectives/analysis/history/noise.hpp"
#include "collectives/core/statistics.hpp"

namespace collbench {
namespace {

constexpr std::size_t kShortestLevel = 3;
constexpr std::size_t kShortestRamp = 12;

using Values = std::span<const double>;

double level_of(Values values) { return median_of({values.begin(), values.end()}); }

/// The negative log-likelihood under Student's t with 4 degrees of freedom, up to a bound.
double loss(double residual, double noise) {
  constexpr double kBound = 6;
  return std::min(kBound, 2.5 * std::log1p(std::pow(residual / noise, 2) / 4));
}

double loss(Values values, double level, double noise) {
  double sum = 0;
  for (const double value : values) sum += loss(value - level, noise);
  return sum;
}

/// Limits the evidence for a level that the longer side also reaches, whatever its noise is like.
double most_evidence(Values shorter, double its_level, Values longer, double other_level) {
  const auto visits = std::ranges::count_if(longer, [&](double value) {
    return std::abs(value - its_level) < std::abs(value - other_level);
  });
  if (visits == 0) return std::numeric_limits<double>::infinity();
  return static_cast<double>(shorter.size()) *
         std::log(static_cast<double>(longer.size()) / static_cast<double>(visits));
}

class Segmenter {
 public:
  Segmenter(Values series, double penalty)
      : series_(series),
        penalty_(penalty),
        noise_(noise_of(series)),
        cleaned_(without_outliers(series, noise_)),
        sums_(series.size() + 1) {
    std::partial_sum(cleaned_.begin(), cleaned_.end(), sums_.begin() + 1);
  }

  std::vector<ChangePoint> find() && {
    cuts_ = {0};
    search(0, series_.size());
    cuts_.push_back(series_.size());
    prune();
    std::vector<ChangePoint> changes;
    for (std::size_t cut = 1; cut + 1 < cuts_.size();) {
      std::size_t last = cut;
      while (last + 2 < cuts_.size() && step_at(last + 1).shift * step_at(cut).shift > 0) ++last;
      std::optional<ChangePoint> ramp = ramp_over(cut, last);
      while (!ramp && last > cut) ramp = ramp_over(cut, --last);
      changes.push_back(ramp.value_or(step_at(cut)));
      cut = last + 1;
    }
    return changes;
  }

 private:
  Values part(std::size_t begin, std::size_t end) const {
    return series_.subspan(begin, end - begin);
  }

  ChangePoint step_between(std::size_t begin, std::size_t cut, std::size_t end) const {
    const Values left = part(begin, cut);
    const Values right = part(cut, end);
    const double before = level_of(left);
    const double after = level_of(right);
    // Jumps between neighbours understate noise that lasts for several runs.
    std::vector<double> residuals;
    for (const double value : left) residuals.push_back(std::abs(value - before));
    for (const double value : right) residuals.push_back(std::abs(value - after));
    const double noise = std::max(noise_, kMedianToDeviation * median_of(std::move(residuals)));

    const Values whole = part(begin, end);
    const double unchanged = std::min({loss(whole, level_of(whole), noise),
                                       loss(whole, before, noise), loss(whole, after, noise)});
    const double gain = unchanged - loss(left, before, noise) - loss(right, after, noise);
    const double most = left.size() < right.size() ? most_evidence(left, before, right, after)
                                                   : most_evidence(right, after, left, before);
    return {{cut, cut}, after - before, std::min(gain, most)};
  }

  ChangePoint step_at(std::size_t index) const {
    return step_between(cuts_[index - 1], cuts_[index], cuts_[index + 1]);
  }

  /// The cut that least squares would choose, unless even that finds next to nothing.
  std::optional<std::size_t> likeliest_cut(std::size_t begin, std::size_t end) const {
    std::optional<std::size_t> best;
    double best_gain = penalty_ * noise_ * noise_;
    for (std::size_t cut = begin + kShortestLevel; cut + kShortestLevel <= end; ++cut) {
      const auto left = static_cast<double>(cut - begin);
      const auto right = static_cast<double>(end - cut);
      const double shift = (sums_[end] - sums_[cut]) / right - (sums_[cut] - sums_[begin]) / left;
      const double gain = shift * shift * left * right / (left + right);
      if (gain > best_gain) std::tie(best, best_gain) = std::pair(cut, gain);
    }
    return best;
  }

  /// Looks in windows of every scale, as one cut of the whole would miss a brief change.
  void search(std::size_t begin, std::size_t end) {
    ChangePoint best{.evidence = penalty_ / 2};  // `prune` applies the full penalty
    for (std::size_t width = end - begin; width >= 2 * kShortestLevel; width = width * 2 / 3) {
      for (std::size_t start = begin; start + width / 2 < end; start += width / 2) {
        const std::size_t stop = std::min(start + width, end);
        const auto cut = likeliest_cut(stop - width, stop);
        const ChangePoint step = cut ? step_between(stop - width, *cut, stop) : ChangePoint();
        if (step.evidence > best.evidence) best = step;
      }
    }
    if (best.when.first == 0) return;
    search(begin, best.when.first);
    cuts_.push_back(best.when.first);
    search(best.when.first, end);
  }

  /// Moves a cut to where its two levels fit best.
  void refine(std::size_t index) {
    const std::size_t begin = cuts_[index - 1];
    const std::size_t end = cuts_[index + 1];
    const double before = level_of(part(begin, cuts_[index]));
    const double after = level_of(part(cuts_[index], end));
    double cost = 0;
    double least = std::numeric_limits<double>::infinity();
    for (std::size_t cut = begin + kShortestLevel; cut + kShortestLevel <= end; ++cut) {
      cost += loss(series_[cut - 1] - before, noise_) - loss(series_[cut - 1] - after, noise_);
      if (cost < least) std::tie(cuts_[index], least) = std::pair(cut, cost);
    }
  }

  /// Removes the weakest cut until each has the evidence between its neighbours.
  void prune() {
    while (cuts_.size() > 2) {
      std::vector<double> evidence;
      for (std::size_t i = 1; i + 1 < cuts_.size(); ++i) refine(i);
      for (std::size_t i = 1; i + 1 < cuts_.size(); ++i) evidence.push_back(step_at(i).evidence);
      const auto weakest = std::ranges::min_element(evidence);
      if (*weakest > penalty_) return;
      cuts_.erase(cuts_.begin() + 1 + (weakest - evidence.begin()));
    }
  }

  /// The ramp's shift by least squares, and its loss.
  std::pair<double, double> fit(Transition ramp, std::size_t begin, std::size_t end) const {
    const auto count = static_cast<double>(end - begin);
    double sum = 0, squares = 0, products = 0;
    for (std::size_t i = begin; i < end; ++i) {
      const double progress = ramp.progress(i);
      sum += progress;
      squares += progress * progress;
      products += progress * cleaned_[i];
    }
    const double mean = (sums_[end] - sums_[begin]) / count;
    const double shift = (products - sum * mean) / (squares - sum * sum / count);
    double total = 0;
    for (std::size_t i = begin; i < end; ++i) {
      total += loss(series_[i] - mean - shift * (ramp.progress(i) - sum / count), noise_);
    }
    return {shift, total};
  }

  /// A ramp in place of these cuts, if one fits better. A ramp must fit clearly better than
  /// a single step.
  std::optional<ChangePoint> ramp_over(std::size_t first_cut, std::size_t last_cut) const {
    constexpr double kCostOfRamp = 9;
    constexpr double kCostOfStep = 5;
    constexpr std::size_t kPlacesTried = 8;
    double least = -kCostOfRamp;
    double evidence = 0;
    for (std::size_t i = first_cut; i <= last_cut + 1; ++i) {
      const Values level = part(cuts_[i - 1], cuts_[i]);
      least += loss(level, level_of(level), noise_);
      if (i > last_cut) break;
      least += kCostOfStep;
      evidence += step_at(i).evidence;
    }
    const std::size_t begin = cuts_[first_cut - 1];
    const std::size_t end = cuts_[last_cut + 1];
    std::optional<ChangePoint> best;
    for (std::size_t early = 0; early < kPlacesTried; ++early) {
      for (std::size_t late = 0; late < kPlacesTried; ++late) {
        const Transition ramp{begin + 1 + (cuts_[first_cut] - begin - 1) * early / kPlacesTried,
                              end - 1 - (end - 1 - cuts_[last_cut]) * late / kPlacesTried};
        if (ramp.last + 1 < ramp.first + kShortestRamp) continue;
        const auto [shift, total] = fit(ramp, begin, end);
        if (total < least) {
          std::tie(best, least) = std::pair(ChangePoint{ramp, shift, evidence}, total);
        }
      }
    }
    return best;
  }

  Values series_;
  double penalty_;
  double noise_;
  std::vector<double> cleaned_;
  std::vector<double> sums_;       // of the cleaned values before each place
  std::vector<std::size_t> cuts_;  // with both ends of the series
};

}  // namespace

double Transition::progress(std::size_t place) const {
  if (place < first) return 0;
  return std::min(1.0,
                  static_cast<double>(place + 1 - first) / static_cast<double>(last + 1 - first));
}

double noise_of(Values series) {
  constexpr double kLeastNoise = 0.002;  // times may be rounded
  std::vector<double> jumps;
  for (std::size_t i = 1; i < series.size(); ++i) {
    jumps.push_back(std::abs(series[i] - series[i - 1]));
  }
  // A short series can look calm by chance, and one of a few values often does.
  const auto count = static_cast<double>(jumps.size() + 1);
  const double caution = 1 + std::max(3 / count, 60 / (count * count));
  return std::max(kLeastNoise,
                  caution * kMedianToDeviation * median_of(std::move(jumps)) / std::sqrt(2.0));
}

std::vector<double> without_outliers(Values series, double noise) {
  constexpr double kFarthest = 2.5;
  constexpr double kMeaningless = 6;  // such a value says nothing of the level
  const std::size_t width = std::min(2 * kShortestLevel - 1, series.size());
  std::vector<double> cleaned(series.size());
  for (std::size_t i = 0; i < series.size(); ++i) {
    const std::size_t start = std::min(i - std::min(i, width / 2), series.size() - width);
    const double level = level_of(series.subspan(start, width));
    cleaned[i] = std::clamp(series[i], level - kFarthest * noise, level + kFarthest * noise);
    if (std::abs(series[i] - level) > kMeaningless * noise) cleaned[i] = level;
  }
  return cleaned;
}

std::vector<ChangePoint> find_change_points(Values series, double penalty) {
  if (series.size() < 2 * kShortestLevel) return {};
  return Segmenter(series, penalty).find();
}

}  // namespace collbench
