#pragma once

#include <map>

#include "collectives/measure/measurement.hpp"
#include "collectives/measure/sampling_policy.hpp"

namespace collbench {

/// Adds up, on rank 0, what all ranks saw of one case.
class ResultBuilder {
 public:
  ResultBuilder(const Case& the_case, const Layout& layout, const Method& method,
                const Capabilities& capabilities);

  /// Takes the least support of any rank.
  void set_support(const Support& support);

  /// Takes one world rank's readings of `done`. Those of a rank in none of the groups are ignored.
  void add(const Instruction& done, int rank, const Readings& readings);
  /// When all ranks' readings of `done` are in. Adds this case's state to that of the others.
  void end_round(const Instruction& done, SamplingPolicy::State& state);

  bool wrong() const { return !failures_.empty(); }
  Measurement measurement() const;

 private:
  struct Group {
    std::vector<double> samples_us;
    std::optional<double> known_median_us;  // of `samples_us`, once it has been computed
    std::vector<PhaseTime> phases;          // each one from its slowest rank
    bool wrong = false;
    // Of the current round.
    std::vector<std::uint64_t> slowest_ns;
    std::uint64_t calls_per_sample = 1;
    std::optional<std::uint64_t> shared_digest;
  };

  /// Small, as there is one for each rank of the job.
  struct Member {
    double total_us = 0;
    int group = -1;
    // Of its first inspection that failed, or else its last.
    bool failed = false;
    bool has_output = true;
    std::uint64_t call = 0;
    std::uint64_t digest = 0;
  };

  void add_inspection(const Instruction& done, int rank, const Inspection& seen);
  std::vector<Inspection> inspections_of(const std::vector<int>& ranks) const;
  RankMeans rank_means() const;
  void fill_in_figures(Measurement& measurement) const;
  void fill_in_checking(Result& result) const;

  const Case& case_;
  const Layout& layout_;
  const Method& method_;
  MeanArithmetic mean_;
  std::vector<Group> groups_;
  std::vector<Member> members_;         // by world rank
  std::map<int, Inspection> failures_;  // the first of each world rank
  Result result_;
};

}  // namespace collbench
