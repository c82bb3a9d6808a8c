#include "collectives/reference/contributions.hpp"

#include <algorithm>
#include <cmath>

#include "collectives/reference/patterns.hpp"

namespace collbench {
namespace {

/// Trying every pair of ranks is too slow beyond this.
constexpr int kMostRanksForPairs = 256;

/// One position's reduction, from which any single input can be taken out again.
class Fold {
 public:
  explicit Fold(ReduceOp op) : op_(op), total_(identity()), runner_up_(total_) {}

  void add(Value input) {
    const Value next = with(total_, input);
    if (picks()) runner_up_ = with(runner_up_, next == input ? total_ : input);
    total_ = next;
  }

  Value total() const { return total_; }

  Value with(Value partial, Value input) const {
    if (picks()) return op_ == ReduceOp::min ? std::min(partial, input) : std::max(partial, input);
    return op_ == ReduceOp::product ? partial * input : partial + input;
  }

  Value without(Value input) const {
    if (picks()) return input == total_ ? runner_up_ : total_;
    return op_ == ReduceOp::product ? total_ / input : total_ - input;
  }

 private:
  bool picks() const { return op_ == ReduceOp::min || op_ == ReduceOp::max; }
  Value identity() const {
    if (picks()) return op_ == ReduceOp::min ? HUGE_VALL : -HUGE_VALL;
    return op_ == ReduceOp::product ? 1 : 0;
  }

  ReduceOp op_;
  Value total_;
  Value runner_up_;
};

class Trial {
 public:
  Trial(const Pattern& pattern, std::uint64_t first_index, std::span<const std::byte> actual)
      : pattern_(pattern),
        spec_(pattern.spec()),
        first_index_(first_index),
        actual_(actual),
        folds_(actual.size() / size_of(spec_.type), Fold(spec_.op.value_or(ReduceOp::sum))) {
    for (int rank = 0; rank < spec_.ranks; ++rank) {
      const std::vector<std::byte> elements = input(rank);
      for (std::size_t i = 0; i < folds_.size(); ++i) folds_[i].add(value(elements, i));
    }
  }

  std::vector<Explanation> explanations() const {
    std::vector<Explanation> found;
    for (int rank = 0; rank < spec_.ranks; ++rank) {
      const std::vector<std::byte> own = input(rank);
      const auto without = [&](std::size_t i) { return folds_[i].without(value(own, i)); };
      const auto twice = [&](std::size_t i) {
        return folds_[i].with(folds_[i].total(), value(own, i));
      };
      if (fits(without, pattern_.tolerance_ulps().value_or(kRoundingUlps))) {
        found.push_back({Cause::missing, rank});
      }
      if (fits(twice, kRoundingUlps)) found.push_back({Cause::doubled, rank});

      for (int other = 0; other < spec_.ranks && spec_.ranks <= kMostRanksForPairs; ++other) {
        if (other == rank) continue;
        const std::vector<std::byte> foreign = input(other);
        const auto replaced = [&](std::size_t i) {
          return folds_[i].with(without(i), value(foreign, i));
        };
        if (fits(replaced, kRoundingUlps)) found.push_back({Cause::substituted, rank, other});
      }
    }
    return found;
  }

 private:
  /// An input counted twice can outgrow the significand, and is then rounded.
  static constexpr int kRoundingUlps = 2;

  std::vector<std::byte> input(int rank) const {
    std::vector<std::byte> elements(actual_.size());
    pattern_.generate(rank, first_index_, elements);
    return elements;
  }

  Value value(std::span<const std::byte> elements, std::size_t index) const {
    return decode(spec_.type, load(spec_.type, elements, index));
  }

  Value finish(Value reduced) const {
    if (spec_.op != ReduceOp::mean) return reduced;
    return info(spec_.type).is_float() ? reduced * mean_factor(spec_) : reduced / spec_.ranks;
  }

  template <class Reduce>
  bool fits(const Reduce& reduce, int float_ulps) const {
    const bool rounds =
        info(spec_.type).is_float() && spec_.op != ReduceOp::min && spec_.op != ReduceOp::max;
    bool changes_something = false;
    for (std::size_t i = 0; i < folds_.size(); ++i) {
      const Value predicted = finish(reduce(i));
      changes_something |= reduce(i) != folds_[i].total();
      const Bits distance =
          ulps_between(encode(spec_.type, predicted), load(spec_.type, actual_, i));
      if (predicted != value(actual_, i) && distance > Bits(rounds ? float_ulps : 0)) return false;
    }
    return changes_something;
  }

  const Pattern& pattern_;
  const PatternSpec& spec_;
  std::uint64_t first_index_;
  std::span<const std::byte> actual_;
  std::vector<Fold> folds_;
};

}  // namespace

std::vector<Explanation> explain_contributions(const Pattern& pattern, std::uint64_t first_index,
                                               std::span<const std::byte> actual) {
  return Trial(pattern, first_index, actual).explanations();
}

}  // namespace collbench
