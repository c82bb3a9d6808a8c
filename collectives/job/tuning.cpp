#include "collectives/job/tuning.hpp"

#include <algorithm>
#include <set>

#include "collectives/analysis/tuning/race.hpp"
#include "collectives/analysis/tuning/rules.hpp"
#include "collectives/backends/tuner.hpp"
#include "collectives/core/append.hpp"
#include "collectives/core/files.hpp"
#include "collectives/core/text.hpp"
#include "collectives/reference/hash.hpp"

namespace collbench {

void fields(auto& wire, Trial& it) { wire(it.candidate, it.calls, it.isolated); }

namespace {

/// The collectives that are one call of the library, at a size that all ranks know.
constexpr std::array<Named<Primitive>, 9> kTunable{{{Primitive::all_reduce, "all_reduce"},
                                                    {Primitive::reduce, "reduce"},
                                                    {Primitive::broadcast, "broadcast"},
                                                    {Primitive::reduce_scatter, "reduce_scatter"},
                                                    {Primitive::all_gather, "all_gather"},
                                                    {Primitive::gather, "gather"},
                                                    {Primitive::scatter, "scatter"},
                                                    {Primitive::all_to_all, "all_to_all"},
                                                    {Primitive::barrier, "barrier"}}};

struct Choices {
  Primitive primitive = Primitive::local;
  std::vector<Algorithm> algorithms;
};

class TuneRunner {
 public:
  TuneRunner(Job& job, const Plan& plan, const TuneSettings& settings)
      : job_(job), plan_(plan), settings_(settings), tuner_(*job.backend.tuner()) {
    for (const auto& row : kTunable) choices_[row.name] = {row.value, tuner_.algorithms(row.value)};
    exclude_algorithms();
    for (const PlannedCase& planned : plan.cases) {
      if (reason_not_to_tune(planned)) continue;
      job.runner.reserve(single_case(planned.what, layout_of(planned)), plan.method.check);
    }
  }

  void run() {
    tuning_.threshold = settings_.threshold;
    job_.edit_report([&](Report& report) {
      report.layouts = plan_.layouts;
      report.tuning = tuning_;
      if (const auto others = tuner_.overriding_components(); !others.empty()) {
        report.findings.push_back(
            make_finding(Reason::algorithms_overridden, {{"components", others}}));
      }
      if (settings_.rules_file && !tuner_.rules_file({}, "")) {
        report.findings.push_back(
            make_finding(Reason::no_rules_file, {{"file", settings_.rules_file->string()}}));
      }
    });
    job_.open_report();
    for (const PlannedCase& planned : plan_.cases) {
      Result row = unmeasured_result(planned.what, layout_of(planned));
      row.reason = reason_not_to_tune(planned);
      if (row.reason) {
        row.status = ResultStatus::skipped;
      } else if (job_.session.is_leader()) {
        row = lead(planned, row);
      } else {
        while (const auto trial = job_.session.broadcast(std::optional<Trial>())) {
          measure(planned, *trial);
        }
      }
      job_.edit_report([&](Report& report) {
        report.results.push_back(row);
        report.tuning = tuning_;
      });
      ++case_number_;
    }
  }

 private:
  const Layout& layout_of(const PlannedCase& planned) const {
    return plan_.layouts[planned.layout];
  }

  void exclude_algorithms() {
    for (const std::string& name : settings_.excluded_algorithms) {
      std::set<std::string> known;
      bool is_known = false;
      for (auto& entry : choices_) {
        for (Algorithm& algorithm : entry.second.algorithms) {
          known.insert(algorithm.name);
          const std::string_view family =
              std::string_view(algorithm.name).substr(0, algorithm.name.find('/'));
          if (!names_match(name, algorithm.name) && !names_match(name, family)) continue;
          algorithm.reason_to_skip = "excluded by --exclude-algorithms";
          is_known = true;
        }
      }
      if (is_known) continue;
      throw UsageError("--exclude-algorithms: this library has no '{}'. Choose from {}.", name,
                       join_words({known.begin(), known.end()}, "or"));
    }
  }

  std::optional<std::string> reason_not_to_tune(const PlannedCase& planned) const {
    const Layout& layout = layout_of(planned);
    const auto found = choices_.find(planned.what.collective->name);
    if (found == choices_.end() || found->second.algorithms.empty()) {
      return "the library has no alternative algorithms for it";
    }
    const int ranks = largest_group(layout);
    if (ranks == 1) return "a group of one rank uses no algorithm";
    const auto is_smaller = [&](const auto& group) { return std::ssize(group) < ranks; };
    if (std::ranges::any_of(layout.groups, is_smaller)) return "its groups differ in size";
    return reason_to_skip(planned.what, layout, plan_.method.check, job_.cluster);
  }

  TunedCase start_case(const Result& row) const {
    TunedCase tuned{.case_id = row.case_id,
                    .sweep_id = sweep_id(row.key),
                    .collective = row.key.collective,
                    .bytes = row.key.bytes.value_or(0),
                    .group_size = row.group_size.value_or(0),
                    .candidates = {{std::string(kDefaultAlgorithm)}}};
    for (const Algorithm& algorithm : choices_.at(tuned.collective).algorithms) {
      Candidate candidate{algorithm.name, algorithm.settings, CandidateStatus::measured,
                          algorithm.reason_to_skip};
      if (has_been_wrong(tuning_, tuned.collective, algorithm.name)) {
        candidate.reason = "it returned wrong data in an earlier case";
      }
      if (candidate.reason) candidate.status = CandidateStatus::skipped;
      tuned.candidates.push_back(std::move(candidate));
    }
    return tuned;
  }

  /// Returns the default's result.
  Result lead(const PlannedCase& planned, const Result& unmeasured) {
    RaceRules rules{settings_.threshold, plan_.method.budget,
                    plan_.method.real_timing() == Timing::pipelined};
    if (!tuning_.cases.empty()) rules.previous_winner = tuning_.cases.back().recommended;
    TunedCase tuned = start_case(unmeasured);
    job_.edit_report([&](Report& report) { report.tuning.value().cases.push_back(tuned); });
    Result row = unmeasured;
    run_race(tuned, rules, [&](const Trial& trial) {
      const std::string& algorithm = tuned.candidates[trial.candidate].algorithm;
      job_.edit_report([&](Report& report) {
        report.tuning.value().cases.back() = tuned;
        report.tuning.value().running = algorithm;
      });
      job_.show(fmt::format("[{}/{}] {} with {}", case_number_, plan_.cases.size(), row.case_id,
                            algorithm),
                unmeasured);
      job_.session.broadcast(std::optional(trial));
      Measurement measured = std::move(measure(planned, trial).value().cases.front());
      for (Finding& finding : measured.findings) finding.evidence["algorithm"] = algorithm;
      job_.edit_report([&](Report& report) { append(report.findings, measured.findings); });
      if (trial.candidate == 0 && (!trial.isolated || failed(measured.result))) {
        row = measured.result;
      }
      return measured.result;
    });
    job_.session.broadcast(std::optional<Trial>());
    tuning_.cases.push_back(std::move(tuned));
    draw_rules(tuning_);
    write_rules();
    return row;
  }

  std::optional<WorkloadMeasurement> measure(const PlannedCase& planned, const Trial& trial) {
    const Choices& choices = choices_.at(planned.what.collective->name);
    Workload workload = single_case(planned.what, layout_of(planned));
    std::string communicators;
    if (trial.candidate > 0) {
      const Algorithm& algorithm = choices.algorithms[trial.candidate - 1];
      communicators = tuner_.force(choices.primitive, algorithm);
      workload.name += " with " + algorithm.name;
    }
    job_.runner.use_communicators(communicators);
    if (connected_.emplace(communicators, planned.layout).second) {
      job_.runner.connect(layout_of(planned));
    }
    Method method = plan_.method;
    method.skips_refusals = trial.candidate > 0;
    method.seed = mix(method.seed, ++trials_);  // so that no candidate passes on another's result
    if (trial.isolated) method.timing = Timing::isolated;
    if (trial.calls && !method.iterations) {
      method.iterations = trial.calls;
      method.warmup = method.warmup.value_or(0);
    }
    std::optional<WorkloadMeasurement> measured = job_.runner.measure(workload, method);
    job_.session.progress().enter(Phase::reporting);
    tuner_.restore();
    return measured;
  }

  /// After each case, so that a job that ends early leaves what it has found.
  void write_rules() {
    if (!settings_.rules_file) return;
    std::vector<AlgorithmRule> rules;
    for (const TuningRule& rule : tuning_.rules) {
      const Choices& choices = choices_.at(rule.collective);
      rules.push_back({choices.primitive, rule.group_size, rule.min_bytes, rule.max_bytes,
                       *std::ranges::find(choices.algorithms, rule.algorithm, &Algorithm::name)});
    }
    const std::filesystem::path path = std::filesystem::absolute(*settings_.rules_file);
    const std::optional<RulesFile> file = tuner_.rules_file(rules, path.string());
    if (!file) return;
    if (file->text != written_rules_) replace_file(path, file->text);
    written_rules_ = file->text;
    tuning_.rules_file = path.string();
    tuning_.flags = file->flags;
  }

  Job& job_;
  const Plan& plan_;
  const TuneSettings& settings_;
  Tuner& tuner_;
  std::map<std::string_view, Choices> choices_;
  std::set<std::pair<std::string, std::size_t>> connected_;  // communicators' names, and layouts
  std::uint64_t trials_ = 0;
  std::size_t case_number_ = 1;
  Tuning tuning_;  // on rank 0: the finished cases
  std::string written_rules_;
};

}  // namespace

void tune_plan(Job& job, const Plan& plan, const TuneSettings& settings) {
  TuneRunner(job, plan, settings).run();
}

}  // namespace collbench
