#pragma once

#include <optional>
#include <vector>

#include "collectives/diagnose/blame/samples.hpp"

namespace collbench {

/// The most severe first: the samples of a fault are not judged again for later symptoms.
enum class Symptom : std::uint8_t {
  corrupt,
  dead,
  slow,
  lossy,
  unsteady,
  slightly_slow,
  high_latency
};

constexpr bool is_timing(Symptom symptom) { return symptom >= Symptom::slow; }

enum class Confidence : std::uint8_t {
  tentative,    // worth more probes, but not worth reporting
  unconfirmed,  // likelier than noise, but not by enough, or not seen often enough
  ambiguous,    // it is no noise, but another fault fits as well
  confirmed,
};

struct Fault {
  Symptom symptom = Symptom::slow;
  Part part;
  Ways ways = kBothWays;
  Confidence confidence = Confidence::tentative;
  std::optional<Part> rival;  // the next best explanation, unless it is ruled out
  /// Without a topology: the ports of other suspects, with which it may share a switch.
  std::vector<Index> co_suspects;
  bool is_shared = false;  // it represents all `co_suspects`, which fail alike
  bool is_steady = false;  // nearly all its samples are bad
  bool is_under_load = false;
  std::vector<const Sample*> samples;  // all that cross it and could show the symptom
  std::vector<const Sample*> bad;
  double speed = 0;  // in GB/s, for the symptoms that have one
  double usual = 0;

  /// A host that is only sometimes slow. Large drops are judged as `unsteady`, and small ones are
  /// too much like noise to blame the host.
  bool is_weak_evidence() const {
    return symptom == Symptom::slow && part.is_of_a_host() && !is_steady && !is_shared;
  }
};

/// What one test shows. It points into the rows, and into its own samples.
struct Assessment {
  /// Judges the symptoms up to `last`.
  Assessment(std::span<const PairMeasurement* const> rows, const Topology& topology,
             double threshold, Symptom last = Symptom::high_latency);
  Assessment(Assessment&&) = default;

  Samples samples;
  double given_threshold;
  std::vector<Fault> faults;
  std::vector<bool> is_explained;  // by sample: a known fault is on its path
  // Bad samples that no fault explains.
  std::vector<const Sample*> timed_out;
  std::vector<const Sample*> slow;
  std::vector<const Sample*> short_of_cpu;
};

}  // namespace collbench
