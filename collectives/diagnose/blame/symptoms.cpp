#include "collectives/diagnose/blame/symptoms.hpp"

#include "collectives/core/statistics.hpp"

namespace collbench {
namespace {

Reading bad_if(bool is_bad) { return is_bad ? Reading::bad : Reading::good; }

Reading read_speed(const Samples& samples, const Sample& sample, double speed, double shortfall) {
  if (speed == 0 || sample.usual == 0) return Reading::none;
  const double share = speed / sample.usual;
  if (share >= 1 - shortfall / 2) return Reading::good;
  const bool may_be_congestion = sample.path.is_crowded && share >= samples.crowded_floor;
  if (share >= 1 - shortfall || may_be_congestion) return Reading::none;
  return sample.lacked_cpu ? Reading::short_of_cpu : Reading::bad;
}

/// A healthy path repeats a packet now and then, when an acknowledgement is late.
Reading read_losses(const Samples& samples, const Sample& sample) {
  constexpr double kPacketBytes = 1500;
  constexpr double kMostShareLost = 0.0005;
  constexpr int kMostSpurious = 4;
  const PairMeasurement& row = *sample.row;
  if (sample.speed == 0 || (!row.retransmissions && !row.link_errors)) return Reading::none;
  const double packets = static_cast<double>(row.bytes.value_or(0) * row.samples_us.size()) *
                         row.messages.value_or(1) / kPacketBytes;
  const double losses = double{0} + row.retransmissions.value_or(0) + row.link_errors.value_or(0);
  const double most = std::max<double>(kMostSpurious, kMostShareLost * packets);
  if (losses <= most / 2) return Reading::good;
  const bool may_be_congestion = sample.path.is_crowded && samples.crowded_floor < 1;
  return losses > most && !may_be_congestion && !sample.lacked_cpu ? Reading::bad : Reading::none;
}

/// A host that stops for a moment slows all its rails, which is one event. It is counted on one
/// rail, and on a different one in each round.
void count_each_stall_once(const Samples& samples, std::span<Reading> readings) {
  std::map<std::pair<Index, int>, std::vector<std::size_t>> by_sender;
  for (std::size_t i = 0; i < readings.size(); ++i) {
    const Sample& sample = samples.all[i];
    if (readings[i] != Reading::bad) continue;
    by_sender[{samples.fabric.ports[sample.path.from].host, sample.round()}].push_back(i);
  }
  for (const auto& [moment, rails] : by_sender) {
    for (const std::size_t i : rails) readings[i] = Reading::none;
    readings[rails[static_cast<std::size_t>(moment.second) % rails.size()]] = Reading::bad;
  }
}

}  // namespace

std::map<std::size_t, double> usual_latencies_us(const Samples& samples) {
  std::map<std::size_t, std::vector<double>> latencies;
  for (const Sample& sample : samples.all) {
    if (!sample.row->latency_us) continue;
    latencies[samples.fabric.distance(sample.path.from, sample.path.to)].push_back(
        *sample.row->latency_us);
  }
  std::map<std::size_t, double> usual;
  for (auto& [distance, values] : latencies) usual[distance] = upper_median(std::move(values));
  return usual;
}

std::vector<Reading> read_samples(const Assessment& assessment, Symptom symptom) {
  // Latency varies with the path and the processor far more than bandwidth does.
  constexpr double kLatencyFactor = 3;
  constexpr double kLatencyMarginUs = 10;
  const Samples& samples = assessment.samples;
  const double slight = std::max(assessment.given_threshold / 2, samples.noise);
  const double stall = std::max(0.5, (1 + samples.threshold) / 2);
  std::map<std::size_t, double> usual_us;
  if (symptom == Symptom::high_latency) usual_us = usual_latencies_us(samples);

  const auto read = [&](const Sample& sample) {
    const PairMeasurement& row = *sample.row;
    switch (symptom) {
      case Symptom::corrupt:
        return row.status == PairStatus::dead ? Reading::none
                                              : bad_if(row.status == PairStatus::wrong);
      case Symptom::dead:
        return bad_if(row.status == PairStatus::dead);
      case Symptom::slow:
        return read_speed(samples, sample, sample.speed, samples.threshold);
      case Symptom::lossy:
        return read_losses(samples, sample);
      case Symptom::unsteady:
        return read_speed(samples, sample, sample.low_speed, stall);
      case Symptom::slightly_slow:
        return read_speed(samples, sample, sample.speed, slight);
      case Symptom::high_latency:
        break;
    }
    if (!row.latency_us) return Reading::none;
    const double usual = usual_us[samples.fabric.distance(sample.path.from, sample.path.to)];
    return bad_if(*row.latency_us > kLatencyFactor * usual + kLatencyMarginUs);
  };
  std::vector<Reading> readings(samples.all.size());
  for (std::size_t i = 0; i < readings.size(); ++i) {
    if (!assessment.is_explained[i]) readings[i] = read(samples.all[i]);
  }
  if (symptom == Symptom::unsteady && samples.all.front().row->round) {
    count_each_stall_once(samples, readings);
  }
  return readings;
}

}  // namespace collbench
