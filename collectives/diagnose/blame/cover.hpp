#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace collbench {

// The search for the fewest causes that make a symptom's samples likely. It knows nothing of
// networks. Scores are natural logarithms of odds: 7 is about a thousand to one.

/// How a faulty part shows in the samples that cross it.
struct FaultMode {
  double path_share;    // it affects this share of the paths always, as a fixed route does
  double sample_share;  // or this share of the samples of every path
};

inline constexpr auto kFaultModes = std::to_array<FaultMode>({
    {0.9999, 0},
    {0.8, 0},
    {0.5, 0},
    {0.17, 0},
    {0.06, 0},  //
    {0, 0.8},
    {0, 0.5},
    {0, 0.3},
    {0, 0.17},
    {0, 0.06},
    {0, 0.02},
    {0, 0.006},
    {0, 0.002},
    {0, 0.0005},
});

/// One bit for each of `kFaultModes`.
using ModeSet = std::uint16_t;
inline constexpr ModeSet kAlways = 0x1;
inline constexpr ModeSet kSomePaths = 0x1E;
inline constexpr ModeSet kAtTimes = 0x3FE0;
inline constexpr ModeSet kRarely = 0x3E10;  // those of the two above with a share under a tenth
inline constexpr ModeSet kOften = 0x60;     // those of kAtTimes with a share of a half or more

/// Bit 0 is the way out of a part, and bit 1 the way in.
using Ways = std::uint8_t;
inline constexpr Ways kOut = 1, kIn = 2, kBothWays = 3;

struct PathCounts {
  int samples = 0;
  int bad = 0;
};

/// A part that could be at fault.
struct SuspectPart {
  std::array<std::vector<int>, 2> paths;  // that cross it, outward and inward
  ModeSet modes = kAlways;
  double cost = 0;           // how unlikely it is before any sample is seen
  bool has_ways = false;     // one way can fail alone
  bool is_wide = false;      // most paths cross it
  bool is_benign = false;    // noise or congestion, which explain samples and are no fault
  bool is_eligible = true;   // if not, it can only be a rival, and only if it is narrow
  std::int64_t subject = 0;  // candidates that lead to one repair share this, and are no rivals
};

struct LikelyCause {
  int candidate = 0;
  Ways ways = kBothWays;
  int mode = 0;
  double score = 0;          // against noise alone; under 0 for a tentative cause
  std::optional<int> rival;  // the other fault that comes closest
  double lead_over_rival = 0;
};

/// `base_rate` is the share of bad samples that needs no cause. Candidates that fall short by less
/// than `tentative_margin` are returned too.
std::vector<LikelyCause> find_causes(std::span<const PathCounts> paths,
                                     std::span<const SuspectPart> candidates, double base_rate,
                                     double tentative_margin);

}  // namespace collbench
