#include "collectives/diagnose/blame/channels.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>
#include <unordered_map>

namespace collbench {
namespace {

class SiteFinder {
 public:
  explicit SiteFinder(std::span<const Site> sites) {
    for (SiteIndex i = 0; i < sites.size(); ++i) {
      if (const auto rank = sites[i].rank) {
        by_rank_[*rank] = i;
      } else {
        by_host_[sites[i].host] = i;
      }
    }
  }

  std::optional<SiteIndex> find(std::string_view host, std::optional<int> rank) const {
    return rank && by_host_.empty() ? find_in(by_rank_, *rank) : find_in(by_host_, host);
  }

 private:
  template <class Map, class Key>
  static std::optional<SiteIndex> find_in(const Map& map, const Key& key) {
    const auto found = map.find(key);
    return found == map.end() ? std::nullopt : std::optional(found->second);
  }

  std::unordered_map<std::string_view, SiteIndex> by_host_;
  std::unordered_map<int, SiteIndex> by_rank_;
};

struct Sample {
  SiteIndex low, high, from;
  int from_rank, to_rank;
  const PairMeasurement* measurement;

  auto channel() const { return std::tie(low, high, from, from_rank, to_rank); }
};

double positive_or_zero(std::optional<double> figure) {
  const double value = figure.value_or(0);
  return std::isfinite(value) && value > 0 ? value : 0;
}

void keep_least(double& least, double figure) {
  if (figure > 0 && (least == 0 || figure < least)) least = figure;
}

void absorb(Channel& channel, const PairMeasurement& measurement) {
  const bool wrong = measurement.status == PairStatus::wrong;
  const bool dead = measurement.status == PairStatus::dead;
  if (channel.attempts++ == 0 || (channel.wrong == 0 && (wrong || (dead && channel.dead == 0)))) {
    channel.evidence = &measurement;
  }
  channel.wrong += wrong ? 1 : 0;
  channel.dead += dead ? 1 : 0;
  channel.retests += measurement.retest ? 1 : 0;

  const double gbytes_s = positive_or_zero(measurement.bandwidth_gbytes_s);
  channel.gbytes_s = std::max(channel.gbytes_s, gbytes_s);
  if (channel.first_gbytes_s == 0) channel.first_gbytes_s = gbytes_s;
  keep_least(channel.worst_gbytes_s, gbytes_s);
  keep_least(channel.latency_us, positive_or_zero(measurement.latency_us));
  if (measurement.retest) {
    auto& [best, second] = channel.best_retests_gbytes_s;
    second = std::max(second, std::min(best, gbytes_s));
    best = std::max(best, gbytes_s);
  }
}

std::vector<Channel> merge_samples(std::vector<Sample>& samples) {
  std::ranges::stable_sort(samples, {}, &Sample::channel);
  std::vector<Channel> channels;
  channels.reserve(samples.size());
  for_each_run(
      std::span(samples), [](const Sample& sample) { return sample.channel(); },
      [&](std::span<const Sample> run) {
        Channel channel{.from = run[0].from, .to = run[0].low + run[0].high - run[0].from};
        for (const Sample& sample : run) absorb(channel, *sample.measurement);
        channels.push_back(channel);
      });
  return channels;
}

}  // namespace

std::vector<TestChannels> channels_of(std::span<const Site> sites,
                                      std::span<const PairMeasurement> measurements) {
  const SiteFinder finder(sites);
  std::map<std::string_view, std::vector<Sample>> by_test;
  for (const PairMeasurement& measurement : measurements) {
    const auto from = finder.find(measurement.from, measurement.from_rank);
    const auto to = finder.find(measurement.to, measurement.to_rank);
    if (!from || !to || from == to || measurement.status == PairStatus::failed) continue;
    const auto [low, high] = std::minmax(*from, *to);
    by_test[measurement.test].push_back({low, high, measurement.directed ? *from : low,
                                         measurement.from_rank.value_or(-1),
                                         measurement.to_rank.value_or(-1), &measurement});
  }
  std::vector<TestChannels> tests;
  tests.reserve(by_test.size());
  for (auto& [test, samples] : by_test) {
    tests.push_back({std::string(test), merge_samples(samples)});
  }
  return tests;
}

}  // namespace collbench
