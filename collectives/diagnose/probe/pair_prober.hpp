#pragma once

#include <chrono>
#include <span>

#include "collectives/control/session.hpp"
#include "collectives/diagnose/plan/round.hpp"
#include "collectives/diagnose/probe/probe.hpp"

namespace collbench {

struct ProbeOptions {
  bool inside_hosts = false;  // sites are ranks, and not hosts
  std::string test;
  std::optional<std::uint64_t> bytes;  // empty: to suit the links' speed
  std::uint64_t most_bytes = 0;        // of a message, and of the checked messages of a sample
  bool lengthens_samples = true;       // with more messages, when their size is not enough
  std::uint64_t seed = 0;
  std::chrono::system_clock::time_point started_at;
};

/// What the trial probes found.
struct TrialOutcome {
  std::vector<PairMeasurement> failures;  // as round 0, and without figures
  std::map<int, AdapterUse> adapters;     // by rank
  bool rails_slow_each_other = false;
};

/// On rank 0: has the ranks run rounds of probes, while the others are in `follow_batches`.
class PairProber {
 public:
  /// Sites are numbered as the Scheduler numbers them. `next_link_id` must outlive this.
  PairProber(Session& session, Prober& prober, std::span<const Attachment> ranks,
             ProbeOptions options, std::uint32_t& next_link_id);

  /// Probes neighbours until the size suits the links, so that all later figures compare. Between
  /// hosts, each rail then sends alone to show its adapters.
  TrialOutcome run_trial();

  std::vector<PairMeasurement> run(const Round& round);

 private:
  /// Two ranks that probe each other in a batch.
  struct RankPair {
    const Attachment* first;
    const Attachment* second;
    int rail = 0;
    int turn = 0;  // its place among the rails of its wave
    const Pairing* pairing = nullptr;
  };
  using Wave = std::vector<RankPair>;
  using Outcomes = std::vector<std::optional<ProbeOutcome>>;  // by rank

  std::vector<Wave> waves_of(std::span<const Pairing> pairings) const;
  /// Adds a row for each direction that was tried.
  Outcomes run_wave(const Wave& wave, const Round& round, bool in_turns,
                    std::vector<PairMeasurement>& rows);
  /// Returns the usual time of a sample. Dead pairs leave the waves.
  double try_waves(std::vector<Wave>& waves, bool in_turns, TrialOutcome& trial);
  bool grow();

  Session& session_;
  Prober& prober_;
  ProbeOptions options_;
  std::uint32_t& next_link_id_;
  std::vector<std::vector<const Attachment*>> ranks_at_;  // by site
  std::size_t width_ = SIZE_MAX;                          // the rails that run together
  ProbeSize size_;
  double sample_us_ = 0;  // on the usual link
};

}  // namespace collbench
