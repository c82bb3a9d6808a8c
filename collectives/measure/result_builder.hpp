#pragma once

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

  /// Takes each world rank's readings of `done`, and adds this case's state to that of the others.
  void add(const Instruction& done, const std::vector<Readings>& readings,
           SamplingPolicy::State& state);

  bool wrong() const { return wrong_; }
  Measurement measurement() const;

 private:
  struct Group {
    std::vector<double> samples_us;
    std::vector<double> total_us_by_rank;
    std::vector<Inspection> inspections;  // by rank: the first that failed, or else the last
    std::vector<PhaseTime> phases;        // each of the rank that took longest over it
  };

  void add_inspections(const Instruction& done, Group& group,
                       const std::vector<const Readings*>& members);
  std::size_t slowest_group() const;
  RankMeans rank_means() const;
  void fill_in_figures(Result& result) const;
  void fill_in_checking(Result& result) const;

  const Case& case_;
  const Layout& layout_;
  const Method& method_;
  MeanArithmetic mean_;
  std::vector<Group> groups_;
  Result result_;
  bool wrong_ = false;
};

}  // namespace collbench
