#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "collectives/reference/element.hpp"
#include "collectives/results/result.hpp"

namespace collbench {

enum class DataKind : std::uint8_t {
  exact,
  random,
  edge,
  non_finite,  // exact, with a NaN or an infinity here and there on one rank
};

/// The kinds that users choose from.
inline constexpr std::array<Named<DataKind>, 3> kDataKinds{
    {{DataKind::exact, "exact"}, {DataKind::random, "random", "normal"}, {DataKind::edge, "edge"}}};

struct PatternSpec {
  DataType type = DataType::uint8;
  std::optional<ReduceOp> op;  // empty when the data is only copied
  int ranks = 1;
  std::uint64_t key = 0;  // of the seed and the call
  DataKind data = DataKind::exact;
  MeanArithmetic mean = MeanArithmetic::divide_sum;
  std::uint64_t count = 0;  // the elements in use, which random data spreads its sample over
};

/// The elements of a range that differ from a pattern.
struct Differences {
  std::uint64_t count = 0;
  std::uint64_t first = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t last = 0;
  std::optional<Numerics> numerics;

  void add(std::uint64_t index) { merge({1, index, index}); }
  void merge(const Differences& other);
};

/// Keeps the larger errors of the two.
void merge(std::optional<Numerics>& total, const std::optional<Numerics>& part);

/// Stands in place of a rank for the reduction over all ranks.
inline constexpr int kReduced = -1;

/// The data of one checked call: for each rank an endless stream of elements, and the stream that
/// reducing them gives. Any part of any stream can be computed anywhere, from any thread.
class Pattern {
 public:
  static constexpr std::size_t kBlockElements = 1024;

  explicit Pattern(const PatternSpec& spec) : spec_(spec) {}
  virtual ~Pattern() = default;

  const PatternSpec& spec() const { return spec_; }

  /// `source` is a rank or kReduced.
  void generate(int source, std::uint64_t first_index, std::span<std::byte> elements) const;
  virtual Differences compare(int source, std::uint64_t first_index,
                              std::span<const std::byte> actual) const;
  /// Whether a reduced element may stand for the expected one.
  bool accepts(Bits expected, Bits actual) const;

  /// How far a right result may lie from the expected one; empty when that varies by element.
  virtual std::optional<int> tolerance_ulps() const { return 0; }
  /// Why the reduction says nothing about the ranks' data, if it does not.
  virtual std::optional<std::string> unchecked_reason() const { return std::nullopt; }

 protected:
  /// Writes kBlockElements elements; `out` is aligned for the type.
  virtual void generate_block(int source, std::uint64_t block, std::byte* out) const = 0;

 private:
  PatternSpec spec_;
};

/// Kinds other than `exact` apply to reductions alone, and `random` and `non_finite` to floats.
std::unique_ptr<Pattern> make_pattern(const PatternSpec& spec);

}  // namespace collbench
