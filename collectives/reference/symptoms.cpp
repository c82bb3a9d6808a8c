#include "collectives/reference/symptoms.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "collectives/core/append.hpp"
#include "collectives/reference/contributions.hpp"

namespace collbench {
namespace {

class Examiner {
 public:
  explicit Examiner(const WrongOutput& wrong_output)
      : wrong_output_(wrong_output),
        type_(wrong_output.pattern.spec().type),
        expected_(stream(source())) {
    for (std::size_t i = 0; i < wrong_output.window.count; ++i) {
      if (!wrong_output.pattern.accepts(expected(i), actual(i))) wrong_.push_back(i);
    }
    for (const Differences& segment : wrong_output.differences) wrong_in_output_ += segment.count;
  }

  std::vector<Explanation> explanations() {
    note(Cause::never_written, wrong_ones_equal(wrong_output_.before));
    note(Cause::stale, std::ranges::any_of(wrong_output_.earlier, [&](const auto& earlier) {
           return wrong_output_.actual == earlier;
         }));
    note(Cause::bit_flip, wrong_in_output_ == 1 && std::has_single_bit(expected(0) ^ actual(0)));
    note(Cause::nan, info(type_).is_float() && all_wrong([&](std::size_t i) {
                       return std::isnan(decode(type_, actual(i)));
                     }));
    if (source() == kReduced) {
      examine_reduction();
    } else {
      examine_copy();
    }
    const bool unexplained = std::ranges::all_of(
        found_, [](const Explanation& one) { return one.cause > Cause::misplaced; });
    note(Cause::misplaced, unexplained && belongs_elsewhere());
    std::ranges::sort(found_);
    return found_;
  }

 private:
  int source() const { return wrong_output_.window.source; }
  Bits expected(std::size_t i) const { return load(type_, expected_, i); }
  Bits actual(std::size_t i) const { return load(type_, wrong_output_.actual, i); }

  std::vector<std::byte> stream(int source) const {
    std::vector<std::byte> elements(wrong_output_.actual.size());
    wrong_output_.pattern.generate(source, wrong_output_.window.first, elements);
    return elements;
  }

  void note(Cause cause, bool fits, int rank = -1, int other = -1) {
    if (fits) found_.push_back({cause, rank, other});
  }

  template <class Test>
  bool all_wrong(const Test& test) const {
    return !wrong_.empty() && std::ranges::all_of(wrong_, test);
  }

  bool wrong_ones_equal(std::span<const std::byte> elements) const {
    return all_wrong([&](std::size_t i) { return actual(i) == load(type_, elements, i); });
  }

  void examine_reduction() {
    append(found_, explain_contributions(wrong_output_.pattern, wrong_output_.window.first,
                                         wrong_output_.actual));
    const bool close = all_wrong([&](std::size_t i) {
      return std::abs(decode(type_, actual(i)) / decode(type_, expected(i)) - 1) < 0x1p-5;
    });
    note(Cause::low_precision,
         info(type_).is_float() && close && 4 * wrong_.size() > wrong_output_.window.count);
  }

  void examine_copy() {
    const int ranks = wrong_output_.pattern.spec().ranks;
    const auto damaged = std::ranges::find_if(
        wrong_output_.differences, [](const Differences& segment) { return segment.count > 0; });
    if (damaged->count != wrong_in_output_) return;  // more than one rank's data is wrong

    const Segment& block =
        wrong_output_.output[std::size_t(damaged - wrong_output_.differences.begin())];
    // A few narrow elements are right by chance.
    const bool whole_block = damaged->count >= block.count - block.count / 32;
    const bool blank = wrong_ones_equal(wrong_output_.before) ||
                       all_wrong([&](std::size_t i) { return actual(i) == 0; });
    note(Cause::block_missing, whole_block && blank && wrong_output_.output.size() > 1, source());
    note(Cause::corrupt_source, true, source());
    for (int other = 0; other < ranks; ++other) {
      // A chance match of a byte or two among many ranks would be no evidence.
      const bool enough = wrong_output_.actual.size() >= 4 || ranks <= 8;
      note(Cause::substituted, enough && stream(other) == wrong_output_.actual, source(), other);
    }
  }

  bool belongs_elsewhere() const {
    constexpr std::size_t kShortestTelling = 8;
    constexpr std::size_t kSought = 16;
    constexpr std::uint64_t kStepElements = 1 << 16;
    const std::size_t sought = std::min(wrong_output_.actual.size(), kSought);
    // Random data's reduction is too costly to compute everywhere.
    if (sought < kShortestTelling || !wrong_output_.pattern.tolerance_ulps()) return false;
    std::vector<std::byte> piece;
    for (const Segment& segment : wrong_output_.output) {
      for (std::uint64_t done = 0; done < segment.count; done += kStepElements) {
        piece.resize(std::min(segment.count - done, kStepElements + kSought) * size_of(type_));
        wrong_output_.pattern.generate(segment.source, segment.first + done, piece);
        if (memmem(piece.data(), piece.size(), wrong_output_.actual.data(), sought)) return true;
      }
    }
    return false;
  }

  const WrongOutput& wrong_output_;
  DataType type_;
  std::vector<std::byte> expected_;
  std::vector<std::size_t> wrong_;  // positions in the window
  std::uint64_t wrong_in_output_ = 0;
  std::vector<Explanation> found_;
};

}  // namespace

std::size_t window_elements(int ranks) {
  // Enough for every rank to be a carrier, while trying all ranks on it stays within a second.
  constexpr std::size_t kMostWork = 1 << 22;
  const auto count = static_cast<std::size_t>(ranks);
  return std::max<std::size_t>(64, std::min(2 * count, kMostWork / count));
}

std::vector<Explanation> explain(const WrongOutput& wrong_output) {
  return Examiner(wrong_output).explanations();
}

}  // namespace collbench
