#include "tests/simulator/simulator.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "tests/simulator/fair_share.hpp"

namespace collbench::simulation {
namespace {

constexpr std::size_t kSamples = 5;
constexpr double kSampleS = 0.04;  // at an adapter's nominal speed
constexpr double kSetUpS = 0.05;   // before the samples of each direction
constexpr double kDeadlineS = 2;   // what a dead probe costs
constexpr double kPacketBytes = 4096;

bool is_in_slow_period(const SlowPeriods& slow_periods, double at_s) {
  const double periods = (at_s - slow_periods.start_s) / slow_periods.period_s;
  return (periods - std::floor(periods)) * slow_periods.period_s < slow_periods.bad_s;
}

}  // namespace

void Simulator::Condition::add(const Condition& other) {
  speed = std::min(speed, other.speed);
  intact *= other.intact;
  loss += other.loss;
}

Simulator::Simulator(const Fabric& fabric, const Settings& settings)
    : fabric_(fabric),
      settings_(settings),
      random_(settings.seed),
      cable_speeds_(fabric.cables().size(), fabric.uplink_speed()),
      intact_at_switch_(fabric.switches().size(), 1),
      stalls_(fabric.hosts().size()) {
  std::normal_distribution<double> normal;
  for (std::size_t rank = 0; rank < fabric.ranks(); ++rank) {
    const double deviation = std::clamp(normal(random_), -3.0, 3.0);
    sending_.push_back({.speed = 1 + (settings.noise.adapter_spread * deviation)});
  }
  receiving_ = sending_;
}

void Simulator::add(const Fault& fault) {
  const Part part = fault.info().part;
  if (fault.kind == FaultKind::flapping_host) {
    flapping_.push_back(fault);
  } else if (part == Part::pair) {
    bad_pairs_.push_back(fault);
  } else if (part == Part::uplinks) {
    for (const std::size_t cable : cables_of(fault, fabric_)) cable_speeds_[cable] *= fault.speed;
  } else if (fault.kind == FaultKind::corrupt_leaf || part == Part::spine) {
    intact_at_switch_[fault.index] *= 1 - fault.corruption;
  } else {
    const auto worsen = [&](Condition& port) {
      port.add({port.speed * fault.speed, 1 - fault.corruption, fault.loss});
    };
    for (const std::size_t rank : ranks_of(fault, fabric_)) {
      if (fault.direction != Direction::receiving) worsen(sending_[rank]);
      if (fault.direction != Direction::sending) worsen(receiving_[rank]);
    }
  }
}

// Links are numbered in twos, up and then down: first those of the adapters, then the cables. With
// adaptive routing the first uplink of each switch stands for all of them.
std::vector<double> Simulator::link_capacities() const {
  std::vector<double> capacities;
  for (std::size_t rank = 0; rank < fabric_.ranks(); ++rank) {
    capacities.insert(capacities.end(), {sending_[rank].speed, receiving_[rank].speed});
  }
  std::vector<double> speeds = cable_speeds_;
  if (settings_.routing == Routing::adaptive) {
    for (std::size_t cable = 0; cable < speeds.size(); ++cable) {
      const std::size_t first = fabric_.uplinks_of(fabric_.cables()[cable].lower).front();
      if (cable != first) speeds[first] += speeds[cable];
    }
  }
  for (const double speed : speeds) capacities.insert(capacities.end(), 2, speed);
  return capacities;
}

/// Finds what the flow meets, and returns the links that it crosses: none if it is dead.
std::vector<std::size_t> Simulator::connect(Flow& flow) const {
  flow.condition = sending_[flow.sender];
  flow.condition.add(receiving_[flow.receiver]);
  const std::size_t sender = flow.sender / fabric_.rails();
  const std::size_t receiver = flow.receiver / fabric_.rails();
  for (const Fault& fault : bad_pairs_) {
    if (std::minmax(sender, receiver) == std::minmax(fault.index, fault.peer)) {
      flow.condition.add({flow.condition.speed * fault.speed, 1 - fault.corruption});
    }
  }
  const std::uint64_t connection = settings_.routing == Routing::per_pair ? 0 : rounds_;
  const std::uint64_t hash =
      hash_of(hash_of(hash_of(settings_.seed, connection), flow.sender), flow.receiver);
  const std::size_t first_leaf = fabric_.leaf_of(flow.sender);
  const auto hops = route(fabric_, cable_speeds_, first_leaf, fabric_.leaf_of(flow.receiver), hash);
  if (!hops || flow.condition.speed == 0) return {};

  flow.cables = hops->size();
  flow.condition.intact *= intact_at_switch_[first_leaf];
  std::vector<std::size_t> links{2 * flow.sender, (2 * flow.receiver) + 1};
  for (const Hop& hop : *hops) {
    const Cable& cable = fabric_.cables()[hop.cable];
    std::size_t used = hop.cable;
    double intact = intact_at_switch_[hop.upward ? cable.upper : cable.lower];
    if (settings_.routing == Routing::adaptive) {
      const auto& uplinks = fabric_.uplinks_of(cable.lower);
      used = uplinks.front();
      for (const std::size_t other : uplinks) {  // some of its packets take each
        if (!hop.upward || cable_speeds_[other] == 0) continue;
        intact = std::min(intact, intact_at_switch_[fabric_.cables()[other].upper]);
      }
    }
    flow.condition.intact *= intact;
    links.push_back((2 * (fabric_.ranks() + used)) + (hop.upward ? 0 : 1));
  }
  return links;
}

void Simulator::share_links(std::vector<Flow>& flows) const {
  std::vector<double> capacities = link_capacities();
  std::vector<std::vector<std::size_t>> paths;
  paths.reserve(flows.size());
  for (Flow& flow : flows) {
    paths.push_back(connect(flow));
    if (paths.back().empty() || bad_pairs_.empty()) continue;
    // A pair's own limit is a link that only this flow crosses.
    paths.back().push_back(capacities.size());
    capacities.push_back(flow.condition.speed);
  }
  const std::vector<double> rates = fair_rates(std::move(capacities), paths);
  for (std::size_t i = 0; i < flows.size(); ++i) flows[i].rate = rates[i];
}

bool Simulator::happens(double chance) {
  return chance > 0 && std::bernoulli_distribution(std::min(chance, 1.0))(random_);
}

// Most stalls spoil one sample. Some outlast the probe, and slow all its samples down.
void Simulator::draw_stalls() {
  std::uniform_real_distribution<double> start_s(-0.1, kSamples * kSampleS);
  std::lognormal_distribution<double> length_s(std::log(0.06), 1.2);
  for (auto& stall : stalls_) {
    stall.reset();
    if (!happens(settings_.noise.stalls / 2)) continue;
    stall = Stall{now_s_ + start_s(random_), length_s(random_),
                  happens(settings_.noise.visible_stalls)};
  }
}

/// The time of one sample. What a stalled or flapping flow leaves unused goes to no other.
double Simulator::transfer_s(const Flow& flow, double start_s) const {
  constexpr double kStalledSpeed = 0.3;
  constexpr double kStepS = 0.002;
  const std::array hosts{flow.sender / fabric_.rails(), flow.receiver / fabric_.rails()};
  const auto is_ours = [&](const Fault& fault) {
    return fault.index == hosts[0] || fault.index == hosts[1];
  };
  if (!stalls_[hosts[0]] && !stalls_[hosts[1]] && std::ranges::none_of(flapping_, is_ours)) {
    return kSampleS / flow.rate;
  }
  double left = kSampleS;
  for (int step = 0;; ++step) {
    const double at_s = start_s + (step * kStepS);
    double rate = flow.rate;
    for (const Fault& fault : flapping_) {
      if (is_ours(fault) && is_in_slow_period(fault.slow_periods, at_s)) {
        rate = std::min(rate, fault.speed);
      }
    }
    for (const std::size_t host : hosts) {
      const auto& stall = stalls_[host];
      if (stall && at_s >= stall->from_s && at_s < stall->from_s + stall->for_s) {
        rate *= kStalledSpeed;
      }
    }
    if (left <= rate * kStepS) return (step * kStepS) + (left / rate);
    left -= rate * kStepS;
  }
}

// Noise only ever delays.
double Simulator::noisy_s(double seconds) {
  seconds *= 1 + (settings_.noise.jitter * std::abs(heavy_tailed_(random_)));
  if (!happens(settings_.noise.hiccups)) return seconds;
  const double pareto = std::exp(std::exponential_distribution<double>(1.2)(random_));
  return seconds + std::min(0.002 * pareto, 1.0);
}

// A queue that several flows fill drops a few packets even on a healthy fabric.
int Simulator::retransmissions_of(const Flow& flow) {
  const double packets = kSamples * kSampleS * settings_.adapter_gbytes_s * 1e9 / kPacketBytes;
  const double congestion = 1 - (flow.rate / flow.condition.speed);
  const double background = settings_.noise.retransmissions * (1 + (40 * congestion)) *
                            std::exponential_distribution<double>()(random_);
  const double mean = background + (packets * flow.condition.loss);
  return mean > 0 ? std::poisson_distribution<int>(mean)(random_) : 0;
}

PairMeasurement Simulator::measure(const Flow& flow) {
  const std::array hosts{flow.sender / fabric_.rails(), flow.receiver / fabric_.rails()};
  PairMeasurement row{.from = fabric_.hosts()[hosts[0]],
                      .to = fabric_.hosts()[hosts[1]],
                      .from_rank = static_cast<int>(flow.sender),
                      .to_rank = static_cast<int>(flow.receiver),
                      .rail = static_cast<int>(flow.sender % fabric_.rails()),
                      .at_s = now_s_};
  if (flow.rate == 0) {
    row.status = PairStatus::dead;
    row.timed_out = true;
    return row;
  }
  if (happens(1 - flow.condition.intact)) row.status = PairStatus::wrong;
  row.bytes = static_cast<std::uint64_t>(kSampleS * settings_.adapter_gbytes_s * 1e9);
  row.messages = 1;
  row.latency_us = (5 + (0.6 * static_cast<double>(flow.cables))) *
                   (1 + (6 * settings_.noise.jitter * std::abs(heavy_tailed_(random_))));
  row.retransmissions = retransmissions_of(flow);

  // Where its buffers and threads lie shifts all the samples of a probe alike.
  const double shift = 1 + (settings_.noise.jitter / 2 * std::abs(heavy_tailed_(random_)));
  std::array<double, kSamples> samples_us{};
  double end_s = now_s_;
  for (double& sample_us : samples_us) {
    const double seconds = noisy_s(transfer_s(flow, end_s) * shift);
    end_s += seconds;
    sample_us = seconds * 1e6;
  }
  row.samples_us.assign(samples_us.begin(), samples_us.end());
  std::ranges::sort(samples_us);
  row.bandwidth_gbytes_s = static_cast<double>(*row.bytes) / samples_us[kSamples / 2] / 1e3;

  double wait_s = settings_.noise.jitter * 0.01 * std::exponential_distribution<double>()(random_);
  for (const std::size_t host : hosts) {
    const auto& stall = stalls_[host];
    if (!stall || !stall->is_visible) continue;
    const double overlap_s =
        std::min(end_s, stall->from_s + stall->for_s) - std::max(now_s_, stall->from_s);
    wait_s = std::max(wait_s, 0.7 * overlap_s);
  }
  row.cpu_wait_us = wait_s * 1e6;
  return row;
}

std::vector<PairMeasurement> Simulator::run(std::span<const HostPair> pairs) {
  ++rounds_;
  std::vector<Flow> flows;
  for (const HostPair& pair : pairs) {
    if (pair.first == pair.second || std::max(pair.first, pair.second) >= fabric_.hosts().size()) {
      throw std::invalid_argument("a pair needs two different hosts of the job");
    }
    for (std::size_t rail = 0; rail < fabric_.rails(); ++rail) {
      if (!pair.rails.empty() && !pair.rails.contains(static_cast<int>(rail))) continue;
      flows.push_back({fabric_.rank_of(pair.first, rail), fabric_.rank_of(pair.second, rail)});
    }
  }
  std::vector<PairMeasurement> rows(2 * flows.size());
  for (std::size_t way = 0; way < 2; ++way) {
    now_s_ += kSetUpS;
    share_links(flows);
    draw_stalls();
    double longest_s = 0;
    for (std::size_t i = 0; i < flows.size(); ++i) {
      const auto& samples_us = (rows[(2 * i) + way] = measure(flows[i])).samples_us;
      const double sum_s = std::accumulate(samples_us.begin(), samples_us.end(), 0.0) / 1e6;
      longest_s = std::max(longest_s, samples_us.empty() ? kDeadlineS : sum_s);
      std::swap(flows[i].sender, flows[i].receiver);
    }
    now_s_ += longest_s;
  }
  return rows;
}

}  // namespace collbench::simulation
