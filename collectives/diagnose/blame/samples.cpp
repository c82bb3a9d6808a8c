#include "collectives/diagnose/blame/samples.hpp"

#include <cmath>
#include <numeric>
#include <set>
#include <tuple>
#include <utility>

#include "collectives/core/statistics.hpp"
#include "collectives/diagnose/blame/leaves.hpp"
#include "collectives/diagnose/blame/threshold.hpp"

namespace collbench {
namespace {

double total_us(const PairMeasurement& row) {
  return std::reduce(row.samples_us.begin(), row.samples_us.end());
}

/// The speed that the row would have if its median sample had taken this long.
double speed_at(const PairMeasurement& row, double time_us) {
  const double speed = row.bandwidth_gbytes_s.value_or(0);
  if (!std::isfinite(speed) || speed <= 0) return 0;
  return time_us > 0 ? speed * median_of(row.samples_us) / time_us : speed;
}

/// Ranks that share an adapter divide it unevenly. The slowest one's speed is the fair share.
Sample pooled(std::span<const Sample> sharers) {
  const auto severity = [](const Sample& one) {
    return std::pair(one.row->status == PairStatus::wrong, one.row->status == PairStatus::dead);
  };
  Sample sample = *std::ranges::max_element(sharers, {}, severity);
  if (sharers.size() == 1 || !sample.row->round) return sample;
  for (const Sample& one : sharers) {
    const double count = std::max(static_cast<double>(one.row->samples_us.size()), 1.0);
    const double mean = speed_at(*one.row, total_us(*one.row) / count);
    sample.speed = &one == sharers.data() ? mean : std::min(sample.speed, mean);
  }
  sample.low_speed = sample.speed;
  return sample;
}

std::vector<Sample> samples_of(std::span<const PairMeasurement* const> rows, Fabric& fabric) {
  std::vector<Sample> each;
  each.reserve(rows.size());
  for (const PairMeasurement* row : rows) {
    const Index from = fabric.port_of(row->from, row->from_rank);
    Path path = fabric.path(from, fabric.port_of(row->to, row->to_rank));
    if (!row->directed && path.from > path.to) std::swap(path.from, path.to);
    const double slow_us = quantile(row->samples_us, 0.75);
    if (path.from != path.to) {
      each.push_back({row, path, speed_at(*row, 0), speed_at(*row, slow_us)});
    }
  }
  // Each log is a round of its own.
  const auto key = [](const Sample& one) {
    return std::tuple(link_of(one), one.path.from, one.round(), one.row->round ? nullptr : one.row);
  };
  std::ranges::sort(each, {}, key);
  std::vector<Sample> samples;
  for_each_run(std::span(std::as_const(each)), key,
               [&](std::span<const Sample> sharers) { samples.push_back(pooled(sharers)); });
  return samples;
}

/// The narrowest quarter of the values, which lies within one kind of path, in standard deviations.
double deviation_at_mode(std::vector<double> values) {
  constexpr double kQuarterInDeviations = 0.5;
  std::ranges::sort(values);
  const std::size_t span = values.size() / 4 + 1;
  double narrowest = values.back() - values.front();
  for (std::size_t i = 0; i + span < values.size(); ++i) {
    narrowest = std::min(narrowest, values[i + span] - values[i]);
  }
  return narrowest / kQuarterInDeviations;
}

/// Faults, tiers and congestion only widen either estimate, so the smaller counts: the scatter of
/// the speeds, or the lower quartile of the differences between the two directions of a link.
double noise_of(std::span<const Sample> samples) {
  constexpr std::size_t kFewestValues = 10;
  constexpr double kQuartileInDeviations = 0.45;
  std::vector<double> differences, speeds;
  for_each_run(samples, link_of, [&](std::span<const Sample> link) {
    const Sample& out = link.front();
    const auto back = std::ranges::find(link, out.path.to, [](auto& one) { return one.path.from; });
    if (out.speed == 0) return;
    speeds.push_back(std::log(out.speed));
    if (back == link.end() || back->speed == 0) return;
    speeds.push_back(std::log(back->speed));
    differences.push_back(std::abs(std::log(out.speed / back->speed)));
  });
  if (speeds.size() < kFewestValues) return 0;
  double deviation = deviation_at_mode(std::move(speeds));
  if (!differences.empty()) {
    deviation = std::min(deviation, quantile(std::move(differences), 0.25) / kQuartileInDeviations);
  }
  return std::min(2.5 * deviation, kWidestThreshold);
}

/// Rows without `samples_us` are logs or from release 0.1.0, whose rounds were not planned for it.
void mark_crowded(const Fabric& fabric, std::span<Sample> samples) {
  if (fabric.inside_hosts) return;
  constexpr Index kAnywhere = UINT32_MAX;
  const auto for_each_bottleneck = [&](const Path& path, const auto& visit) {
    if (!fabric.is_placed(path.from) || !fabric.is_placed(path.to)) visit(kAnywhere);
    for (const Index end : {path.from, path.to}) {
      const std::vector<Index>& groups = fabric.ports[end].groups;
      const std::size_t layers = std::min(fabric.distance(path.from, path.to), groups.size());
      for (std::size_t layer = 0; layer < layers; ++layer) {
        // The largest inferred group is all that the probes could not tell apart.
        if (!fabric.is_inferred || groups[layer] > 0) visit(groups[layer]);
      }
    }
  };
  std::map<int, std::vector<Sample*>> rounds;
  for (Sample& sample : samples) {
    if (!sample.row->samples_us.empty()) rounds[sample.round()].push_back(&sample);
  }
  for (const auto& [round, members] : rounds) {
    std::map<Index, std::set<Index>> pairs_at;
    for (const Sample* sample : members) {
      const Index pair =
          std::min(fabric.site_of(sample->path.from), fabric.site_of(sample->path.to));
      for_each_bottleneck(sample->path, [&](Index at) { pairs_at[at].insert(pair); });
    }
    for (Sample* sample : members) {
      for_each_bottleneck(sample->path, [&](Index at) {
        const std::size_t room = at == kAnywhere ? most_quiet_pairs(fabric.hosts.size()) : 1;
        sample->path.is_crowded |= pairs_at[at].size() > room;
      });
    }
  }
}

/// Samples of one class, and of one distance, are comparable. GPUs are compared with those in the
/// same places of other hosts. Between two hosts, a slow rail is only a slow link.
Index class_of(const Fabric& fabric, const Sample& sample) {
  if (!fabric.inside_hosts) return fabric.hosts.size() > 2 ? sample.path.rail : 0;
  const auto [low, high] = link_of(sample);
  return fabric.hosts.size() > 1 ? fabric.ports[low].rail << 16 | fabric.ports[high].rail : 0;
}

/// The speed of the healthy ones, as long as a fifth of them are healthy.
double usual_speed(std::vector<double> speeds, double threshold) {
  std::ranges::sort(speeds);
  double usual = upper_quantile(speeds, 0.8);
  for (int step = 0; step < 3; ++step) {
    usual = upper_median({std::ranges::lower_bound(speeds, (1 - threshold) * usual), speeds.end()});
  }
  return usual;
}

/// The usual speed at each distance. Between leaves it needs quiet probes from three rounds, and
/// each two leaves count once, so that retests of a slow leaf do not lower it.
std::map<std::size_t, double> speeds_by_distance(const Samples& samples,
                                                 std::span<Sample* const> members) {
  constexpr std::size_t kFewestRounds = 3;
  const Fabric& fabric = samples.fabric;
  const auto leaf_of = [&](Index port) {
    const std::vector<Index>& groups = fabric.ports[port].groups;
    return groups.empty() ? fabric.groups.size() + port : groups[0];
  };
  std::map<std::size_t, std::vector<double>> speeds;
  std::map<std::size_t, std::set<int>> rounds;
  std::map<std::tuple<std::size_t, std::size_t, std::size_t>, std::vector<double>> blocks;
  for (const Sample* sample : members) {
    const auto& [from, to, rail, is_crowded] = sample->path;
    const std::size_t distance = fabric.distance(from, to);
    if (sample->speed == 0) continue;
    if (distance == 0 && !sample->is_retest()) speeds[0].push_back(sample->speed);
    if (distance == 0 || is_crowded) continue;
    blocks[{distance, leaf_of(from), leaf_of(to)}].push_back(sample->speed);
    rounds[distance].insert(sample->row->round.value_or(-1 - std::ssize(rounds[distance])));
  }
  for (auto& [block, values] : blocks) {
    const std::size_t distance = std::get<0>(block);
    if (rounds[distance].size() >= kFewestRounds || !speeds.contains(0)) {
      speeds[distance].push_back(upper_median(std::move(values)));
    }
  }
  std::map<std::size_t, double> usual;
  for (auto& [distance, values] : speeds) {
    usual[distance] = usual_speed(std::move(values), samples.threshold);
  }
  return usual;
}

void set_usual_speeds(Samples& samples) {
  std::map<Index, std::vector<Sample*>> classes;
  for (Sample& sample : samples.all) classes[class_of(samples.fabric, sample)].push_back(&sample);
  const auto is_slower = [&](double speed, double than) {
    return speed > 0 && speed < (1 - samples.threshold) * than;
  };
  std::map<Index, double> tops;
  for (const auto& [rail, members] : classes) {
    auto usual = speeds_by_distance(samples, members);
    double& top = tops[rail];
    for (const auto& [distance, speed] : usual) top = std::max(top, speed);
    std::erase_if(usual, [&](auto& at) { return at.first == 0 || !is_slower(at.second, top); });
    for (const auto& [distance, speed] : usual) {
      samples.tiers.push_back({rail, distance, speed, top});
    }
    for (Sample* sample : members) {
      const auto tier = usual.find(samples.fabric.distance(sample->path.from, sample->path.to));
      sample->is_in_slower_tier = tier != usual.end();
      sample->usual = sample->is_in_slower_tier ? tier->second : top;
    }
  }
  std::vector<double> speeds;
  for (const auto& [rail, top] : tops) {
    if (top > 0 && !samples.fabric.inside_hosts) speeds.push_back(top);
  }
  // One rail may be faster than the rest by design, but not by this much.
  const double fastest = quantile(speeds, 1);
  double usual = usual_speed(speeds, samples.threshold);
  if (usual < kSlowestRailByDesign * fastest) usual = fastest;
  for (const auto& [rail, top] : tops) {
    if (is_slower(top, usual)) samples.tiers.push_back({rail, 0, top, usual});
  }
}

/// Flows that are hashed onto one uplink slow each other on a healthy fabric. How much is seen
/// between ports that have shown their full speed; the square allows for the worst collisions.
double crowded_floor_of(const Samples& samples) {
  const std::vector<Ways> proven = samples.proven_ways();
  std::vector<double> shares;
  for (const Sample& sample : samples.all) {
    if (sample.path.is_crowded && sample.speed > 0 && sample.usual > 0 &&
        (proven[sample.path.from] & kOut) != 0 && (proven[sample.path.to] & kIn) != 0) {
      shares.push_back(sample.share());
    }
  }
  const double low = shares.empty() ? 1 : quantile(std::move(shares), 0.25);
  return low >= 1 - samples.threshold ? 1 : low * low;
}

double wait_share(const PairMeasurement& row) {
  return row.samples_us.empty() ? 0 : row.cpu_wait_us.value_or(0) / total_us(row);
}

/// Buffers hide some waiting, as the probes that reached full speed show. Waiting beyond that is
/// too much if it is half of the time that the probe lost, or a fifth of all its time.
void mark_short_of_cpu(Samples& samples) {
  std::vector<double> harmless;
  for (const Sample& sample : samples.all) {
    if (sample.speed > (1 - samples.threshold / 2) * sample.usual) {
      harmless.push_back(wait_share(*sample.row));
    }
  }
  const double harmless_share = quantile(std::move(harmless), 0.75);
  for (Sample& sample : samples.all) {
    const PairMeasurement& row = *sample.row;
    if (row.samples_us.empty() || sample.usual == 0) continue;
    const double mean_speed =
        speed_at(row, total_us(row) / static_cast<double>(row.samples_us.size()));
    const double lost_share = 1 - std::min(mean_speed, sample.speed) / sample.usual;
    sample.lacked_cpu =
        lost_share > 0 && wait_share(row) - harmless_share > std::min(lost_share / 2, 0.2);
  }
}

}  // namespace

std::vector<Ways> Samples::proven_ways() const {
  std::vector<Ways> proven(fabric.ports.size());
  for (const Sample& sample : all) {
    if (!is_fast(sample)) continue;
    proven[sample.path.from] |= kOut;
    proven[sample.path.to] |= kIn;
  }
  return proven;
}

Samples::Samples(std::span<const PairMeasurement* const> rows, const Topology& topology,
                 double given_threshold)
    : fabric(topology, !rows.empty() && rows[0]->from == rows[0]->to),
      all(samples_of(rows, fabric)),
      noise(noise_of(all)),
      threshold(std::max(given_threshold, noise)) {
  miscabled = measure_leaves(fabric, all, threshold);
  mark_crowded(fabric, all);
  set_usual_speeds(*this);
  mark_short_of_cpu(*this);
  crowded_floor = crowded_floor_of(*this);
}

}  // namespace collbench
