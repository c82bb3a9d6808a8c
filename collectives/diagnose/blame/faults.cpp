#include "collectives/diagnose/blame/faults.hpp"

#include <cmath>
#include <set>
#include <unordered_map>

#include "collectives/core/append.hpp"
#include "collectives/core/statistics.hpp"
#include "collectives/diagnose/blame/shared_switch.hpp"
#include "collectives/diagnose/blame/symptoms.hpp"
#include "collectives/diagnose/blame/under_load.hpp"

namespace collbench {
namespace {

// The odds that a fault needs against noise and against every other fault, as logarithms.
constexpr double kOddsToDrain = 7;  // a thousand to one
constexpr double kOddsToName = 3;   // twenty to one

/// A host that falls short of being a cause by less than this is watched for longer.
constexpr double kTentativeMargin = 4;

std::int64_t key_of(const Part& part) {
  constexpr std::int64_t kMask = (1 << 28) - 1;
  return static_cast<std::int64_t>(part.kind) << 56 | std::int64_t{part.index} << 28 |
         (part.other & kMask);
}

/// The faults that explain one symptom.
class SymptomSearch {
 public:
  SymptomSearch(const Assessment& assessment, Symptom symptom, std::span<const Reading> readings)
      : samples_(assessment.samples),
        fabric_(samples_.fabric),
        symptom_(symptom),
        readings_(readings),
        is_logged_(!samples_.all.front().row->round) {
    count_paths();
    list_candidates();
  }

  /// If the uplinks of many leaves all fail at times, the cause is one spine that they share.
  std::vector<Fault> faults() && {
    const auto is_partial_uplinks = [](const Fault& fault) {
      return fault.part.kind == PartKind::uplinks && !fault.is_steady && !is_timing(fault.symptom);
    };
    std::vector<Fault> found = search();
    if (std::ranges::count_if(found, is_partial_uplinks) < 3) return found;
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      if (parts_[i].kind == PartKind::uplinks) candidates_[i].modes = 0;
    }
    return search();
  }

 private:
  std::vector<Fault> search() const {
    // Each wrong byte and each bad log needs a cause. A deadline can be missed by chance.
    const double base_rate = is_logged_ || symptom_ == Symptom::corrupt ? 1e-6 : 2e-4;
    std::vector<Fault> found;
    for (const LikelyCause& cause :
         find_causes(counts_, candidates_, base_rate, kTentativeMargin)) {
      const SuspectPart& candidate = candidates_[static_cast<std::size_t>(cause.candidate)];
      const Part& part = parts_[static_cast<std::size_t>(cause.candidate)];
      // A rare delay anywhere in the fabric is noise, as is a rare missed deadline on any path.
      const bool is_noise =
          (kRarely >> cause.mode & 1) != 0 &&
          (is_timing(symptom_) ? part.is_a_layer()
                               : symptom_ == Symptom::dead && part.kind == PartKind::everything);
      const bool is_worth_probing = symptom_ == Symptom::unsteady && part.is_of_a_host();
      if (candidate.is_benign || is_noise || (cause.score <= 0 && !is_worth_probing)) continue;
      found.push_back(fault_of(cause, candidate, part));
    }
    std::ranges::sort(found, {}, [](const Fault& fault) {
      return std::pair(fault.part.kind == PartKind::link, fault.part);
    });
    return found;
  }

  Reading reading_of(const Sample& sample) const {
    return readings_[static_cast<std::size_t>(&sample - samples_.all.data())];
  }

  void count_paths() {
    const auto ends = [](const Sample& one) { return std::pair(one.path.from, one.path.to); };
    for_each_run(std::span(samples_.all), ends, [&](std::span<const Sample> run) {
      for (const bool is_crowded : {false, true}) {
        PathCounts counts;
        for (const Sample& sample : run) {
          if (is_crowded != (sample.path.is_crowded && is_timing(symptom_))) continue;
          counts.bad += reading_of(sample) == Reading::bad ? 1 : 0;
          counts.samples += reading_of(sample) == Reading::good ? 1 : 0;
        }
        counts.samples += counts.bad;
        if (counts.samples == 0) continue;
        counts_.push_back(counts);
        paths_.push_back({run, {run[0].path.from, run[0].path.to, run[0].path.rail, is_crowded}});
      }
    });
  }

  /// Passing on a slower tier does not show that a host has its full speed. Switches are judged by
  /// quiet probes here, and under load by `slow_under_load`.
  bool is_evidence_for(std::size_t path, const Part& part) const {
    if (!is_timing(symptom_)) return true;
    if (part.is_of_a_host()) {
      return counts_[path].bad > 0 || !paths_[path].samples[0].is_in_slower_tier;
    }
    const bool is_shared = part.is_a_switch() || part.kind == PartKind::spines;
    return !is_shared || !paths_[path].path.is_crowded;
  }

  /// Only parts on a bad path can be at fault.
  void list_candidates() {
    std::unordered_map<std::int64_t, std::size_t> index_of;
    std::vector<std::set<std::pair<Index, Index>>> bad_pairs;
    for (std::size_t i = 0; i < paths_.size(); ++i) {
      if (counts_[i].bad == 0) continue;
      const Path& path = paths_[i].path;
      fabric_.for_each_part(path, [&](const Part& part, Ways) {
        if (!is_evidence_for(i, part)) return;
        const auto [entry, is_new] = index_of.try_emplace(key_of(part), parts_.size());
        if (is_new) parts_.push_back(part);
        bad_pairs.resize(parts_.size());
        if (auto& pairs = bad_pairs[entry->second]; pairs.size() < 3) {
          pairs.insert(std::minmax({fabric_.site_of(path.from), fabric_.site_of(path.to)}));
        }
      });
    }
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      candidates_.push_back(candidate_for(parts_[i], bad_pairs[i].size()));
    }
    for (std::size_t i = 0; i < paths_.size(); ++i) {
      fabric_.for_each_part(paths_[i].path, [&](const Part& part, Ways way) {
        const auto found = index_of.find(key_of(part));
        if (found == index_of.end() || !is_evidence_for(i, part)) return;
        candidates_[found->second].paths[way == kIn ? 1 : 0].push_back(static_cast<int>(i));
      });
    }
  }

  ModeSet modes_of(const Part& part) const {
    const bool is_mild = symptom_ >= Symptom::slightly_slow;
    if (part.kind == PartKind::link) {
      return symptom_ == Symptom::corrupt         ? kAlways | kAtTimes
             : symptom_ == Symptom::slightly_slow ? 0
                                                  : kAlways;
    }
    if (part.is_of_a_host()) {
      return is_mild || (is_logged_ && is_timing(symptom_)) ? kAlways : kAlways | kAtTimes;
    }
    // Four hosts have too few paths to tell a fault on some routes from a fault of one host.
    const bool has_routes = part.kind != PartKind::everything || fabric_.ports.size() > 4;
    if (!is_timing(symptom_)) return kAlways | (has_routes ? kSomePaths : 0) | kAtTimes;
    if (part.kind == PartKind::congestion) return kAlways | kAtTimes;
    // Noise that affected most probes would have widened the threshold.
    if (part.kind == PartKind::everything) {
      return is_logged_ ? 0 : symptom_ == Symptom::lossy ? kAlways | kAtTimes : kAtTimes & ~kOften;
    }
    // The rails of one pair collide with each other on the uplinks of a leaf that they share.
    const bool has_collisions =
        part.is_a_switch() && part.other == kEveryRail && fabric_.groups[part.index].spans_rails;
    if (is_mild || has_collisions) return kAlways;
    return part.kind == PartKind::spines ? kAlways | kSomePaths | kAtTimes
                                         : (kAlways | kSomePaths | kAtTimes) & ~kRarely;
  }

  /// The more parts of a kind there are, the less likely is a fault of a given one.
  SuspectPart candidate_for(const Part& part, std::size_t bad_pairs) const {
    SuspectPart candidate{.modes = modes_of(part),
                          .has_ways = part.kind <= PartKind::uplinks && !is_logged_ &&
                                      (!fabric_.inside_hosts || part.kind != PartKind::host),
                          .is_wide = part.is_a_layer(),
                          .is_benign = is_timing(symptom_) && part.kind >= PartKind::everything,
                          .subject = key_of(part)};
    std::size_t alike = part.other == kEveryRail ? 1 : fabric_.rails;
    if (part.kind == PartKind::link) {
      alike = paths_.size();
    } else if (part.is_of_a_host()) {
      const bool is_port = part.kind == PartKind::port;
      alike = 2 * (is_port ? fabric_.ports.size() : fabric_.hosts.size());
      if (is_port && !fabric_.inside_hosts) {
        candidate.subject = key_of({PartKind::host, fabric_.ports[part.index].host});
      }
    } else if (part.is_a_switch()) {
      alike *= 2 * fabric_.groups.size();
      candidate.subject = key_of({PartKind::leaf, part.index});
      candidate.cost = 1e-6 * static_cast<double>(fabric_.groups[part.index].ports.size());
    } else if (part.kind == PartKind::congestion && part.index > 0) {
      alike = fabric_.groups.size();
    } else if (part.other != kEveryRail) {
      candidate.subject = key_of({PartKind::rail, 0, part.other});
    }
    candidate.cost += std::log(static_cast<double>(alike)) + (candidate.is_benign ? 0 : 1);
    candidate.is_eligible = candidate.is_benign || part.kind == PartKind::link ||
                            bad_pairs >= (part.is_a_layer() ? 3U : 2U);
    return candidate;
  }

  Fault fault_of(const LikelyCause& cause, const SuspectPart& candidate, const Part& part) const {
    Fault fault{symptom_, part, cause.ways};
    std::size_t paths = 0;
    std::size_t clear_paths = 0;
    for (std::size_t way = 0; way < 2; ++way) {
      if ((cause.ways >> way & 1) == 0) continue;
      for (const int index : candidate.paths[way]) {
        const auto& [run, path] = paths_[static_cast<std::size_t>(index)];
        ++paths;
        clear_paths += counts_[static_cast<std::size_t>(index)].bad == 0 ? 1U : 0U;
        for (const Sample& sample : run) {
          const Reading reading = reading_of(sample);
          if (is_timing(symptom_) && sample.path.is_crowded != path.is_crowded) continue;
          if (reading == Reading::good || reading == Reading::bad) fault.samples.push_back(&sample);
          if (reading == Reading::bad) fault.bad.push_back(&sample);
        }
      }
    }
    fault.is_steady = cause.mode == 0 && 10 * clear_paths <= paths;
    measure(fault);
    const double odds = part.is_of_a_host() ? kOddsToDrain : kOddsToName;
    if (cause.rival && cause.lead_over_rival < odds) {
      fault.rival = parts_[static_cast<std::size_t>(*cause.rival)];
    }
    // If the rails do share this leaf, one of them can lose its collisions a few times in a row.
    const bool is_one_rail = is_timing(symptom_) && part.is_a_switch() && part.other != kEveryRail;
    const bool has_shown_full_speed = is_timing(symptom_) && part.kind == PartKind::link &&
                                      !is_logged_ && fault.bad.size() < fault.samples.size();
    if (cause.score <= (is_one_rail ? 2 * kOddsToDrain : 0) || has_shown_full_speed) return fault;
    if ((is_logged_ || cause.score >= odds) && is_repeated(fault)) {
      fault.confidence = fault.rival ? Confidence::ambiguous : Confidence::confirmed;
    } else {
      fault.confidence = Confidence::unconfirmed;
    }
    return fault;
  }

  /// Quiet probes give the figures, if there are any.
  void measure(Fault& fault) const {
    const auto is_quiet = [](const Sample* sample) { return !sample->path.is_crowded; };
    const bool any_quiet = std::ranges::any_of(fault.bad, is_quiet);
    std::vector<double> speeds, usuals;
    for (const Sample* sample : fault.bad) {
      if (any_quiet && !is_quiet(sample)) continue;
      speeds.push_back(symptom_ == Symptom::unsteady ? sample->low_speed : sample->speed);
      usuals.push_back(sample->usual);
    }
    fault.speed = upper_median(std::move(speeds));
    fault.usual = upper_median(std::move(usuals));
  }

  /// Timings count only when congestion cannot have caused them. A host that is slow at times is
  /// watched while the others send too, so for it any retest will do.
  bool is_repeated(const Fault& fault) const {
    if (is_logged_) return true;
    const bool is_watched = fault.part.is_of_a_host() && !fault.is_steady;
    std::set<int> rounds, quiet_rounds;
    for (const Sample* sample : fault.bad) {
      rounds.insert(sample->round());
      if (!sample->path.is_crowded || (sample->is_retest() && is_watched)) {
        quiet_rounds.insert(sample->round());
      }
    }
    if (is_timing(symptom_)) return rounds.size() >= 3 && quiet_rounds.size() >= 2;
    const bool is_wide = fault.part.kind == PartKind::rail || fault.part.kind == PartKind::spines;
    return rounds.size() >= 2 || is_wide;
  }

  struct CountedPath {
    std::span<const Sample> samples;  // of its two ends, crowded or not
    Path path;
  };

  const Samples& samples_;
  const Fabric& fabric_;
  Symptom symptom_;
  std::span<const Reading> readings_;
  bool is_logged_;  // logs have no retests, so each result is taken as true
  std::vector<CountedPath> paths_;
  std::vector<PathCounts> counts_;
  std::vector<Part> parts_;
  std::vector<SuspectPart> candidates_;
};

bool stands_out(const Fault& narrow, const Fault& wide) {
  return narrow.bad.size() * wide.samples.size() > 4 * wide.bad.size() * narrow.samples.size();
}

/// A fault on hashed routes hits some paths more than others, which can look like narrower faults.
bool is_part_of(const Fault& narrow, const Fault& wide, const Fabric& fabric) {
  if (narrow.is_under_load || wide.part.kind <= PartKind::host ||
      wide.samples.size() <= narrow.samples.size() || wide.confidence < Confidence::ambiguous) {
    return false;
  }
  const bool is_link = narrow.part.kind == PartKind::link;
  if (is_timing(wide.symptom) ? !is_link || !wide.part.is_a_switch()
                              : !is_link && stands_out(narrow, wide)) {
    return false;
  }
  return std::ranges::all_of(
      narrow.bad, [&](const Sample* sample) { return fabric.crosses(sample->path, wide.part); });
}

std::vector<Fault> without_parts_of_others(const std::vector<Fault>& faults, const Fabric& fabric) {
  std::vector<Fault> kept;
  for (const Fault& fault : faults) {
    const auto covers = [&](const Fault& wide) { return is_part_of(fault, wide, fabric); };
    if (std::ranges::none_of(faults, covers)) kept.push_back(fault);
  }
  return kept;
}

/// A host that is cabled to another leaf than the topology says crosses the spines where it should
/// not. So one that fails no more often than faulty spines do may be healthy.
void consider_faulty_spines(std::vector<Fault>& faults) {
  const auto spines = std::ranges::find_if(faults, [](const Fault& fault) {
    return fault.part.kind == PartKind::spines && !is_timing(fault.symptom);
  });
  if (spines == faults.end()) return;
  for (Fault& fault : faults) {
    if (!fault.part.is_of_a_host() || fault.is_steady || stands_out(fault, *spines)) continue;
    fault.confidence = std::min(fault.confidence, Confidence::ambiguous);
    fault.rival = spines->part;
  }
}

/// A host or a link is reported for its most severe symptom only. A slow switch hides what else is
/// slow behind it.
bool hides_later_symptoms(const Fault& fault) {
  if (fault.confidence < Confidence::ambiguous || fault.symptom == Symptom::corrupt) return false;
  if (fault.part.is_a_layer() && !fault.is_steady) return false;
  if (fault.part.kind > PartKind::host) return is_timing(fault.symptom);
  return !fault.is_weak_evidence();
}

void mark_explained(Assessment& assessment, std::span<const Fault> faults) {
  std::set<Part> parts;
  for (const Fault& fault : faults) {
    if (!hides_later_symptoms(fault)) continue;
    parts.insert(fault.part);
    if (!fault.is_shared) continue;
    for (const Index port : fault.co_suspects) {
      parts.insert({PartKind::host, assessment.samples.fabric.ports[port].host});
    }
  }
  if (parts.empty()) return;
  for (std::size_t i = 0; const Sample& sample : assessment.samples.all) {
    assessment.samples.fabric.for_each_part(sample.path, [&](const Part& part, Ways) {
      if (parts.contains(part)) assessment.is_explained[i] = true;
    });
    ++i;
  }
}

}  // namespace

Assessment::Assessment(std::span<const PairMeasurement* const> rows, const Topology& topology,
                       double threshold, Symptom last)
    : samples(rows, topology, threshold),
      given_threshold(threshold),
      is_explained(samples.all.size()) {
  for (int step = 0; step <= static_cast<int>(last); ++step) {
    const auto symptom = static_cast<Symptom>(step);
    std::vector<Reading> readings = read_samples(*this, symptom);
    std::vector<Fault> found;
    if (std::ranges::count(readings, Reading::bad) > 0) {
      found =
          without_parts_of_others(SymptomSearch(*this, symptom, readings).faults(), samples.fabric);
      consider_shared_switches(*this, readings, found);
      consider_faulty_spines(found);
      mark_explained(*this, found);
    }
    if (symptom == Symptom::slow) {
      append(found, slow_under_load(*this));
      found = without_parts_of_others(found, samples.fabric);
      mark_explained(*this, found);
    }
    for (const Fault& fault : found) {
      if (fault.confidence == Confidence::tentative) continue;
      for (const Sample* sample : fault.bad) {
        readings[static_cast<std::size_t>(sample - samples.all.data())] = Reading::none;
      }
    }
    for (std::size_t i = 0; i < readings.size(); ++i) {
      if (is_explained[i] || (symptom != Symptom::dead && symptom != Symptom::slow)) continue;
      if (readings[i] == Reading::short_of_cpu) short_of_cpu.push_back(&samples.all[i]);
      if (readings[i] != Reading::bad) continue;
      (symptom == Symptom::dead ? timed_out : slow).push_back(&samples.all[i]);
    }
    append(faults, std::move(found));
  }
}

}  // namespace collbench
