#include "collectives/diagnose/blame/faults.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "collectives/core/append.hpp"

namespace collbench {
namespace {

constexpr int kRetestsToConfirm = 2;

/// Higher is better, and comparable among the channels of one pair.
double health(const Channel& channel, Symptom symptom) {
  switch (symptom) {
    case Symptom::corrupt:
      return -channel.wrong;
    case Symptom::dead:
      return -static_cast<double>(channel.dead) / channel.attempts;
    case Symptom::slow:
      return channel.share();
    case Symptom::laggard:
      break;
  }
  return -channel.latency_us;
}

bool can_show(const Channel& channel, Symptom symptom) {
  if (symptom == Symptom::slow) return channel.gbytes_s > 0;
  if (symptom == Symptom::laggard) return channel.latency_us > 0;
  return symptom == Symptom::dead || channel.dead < channel.attempts;
}

bool is_timing(Symptom symptom) { return symptom == Symptom::slow || symptom == Symptom::laggard; }

/// A site, or one of its ranks, as a sender or as a receiver.
struct Suspect {
  SiteIndex site;
  std::optional<int> rank;
  bool sending;

  bool operator<(const Suspect& other) const {
    return std::tie(site, rank, sending) < std::tie(other.site, other.rank, other.sending);
  }

  bool uses(const Channel& channel) const {
    return (!channel.evidence->directed || sending == (channel.from == site)) &&
           (!rank || channel.rank_at(site) == rank);
  }
};

/// How a suspect fared, by one channel for each partner.
struct Record {
  std::vector<const Channel*> all;
  std::vector<const Channel*> bad;

  double bad_share() const {
    return static_cast<double>(bad.size()) /
           static_cast<double>(std::max<std::size_t>(all.size(), 1));
  }
};

class Inquiry {
 public:
  Inquiry(std::size_t site_count, std::span<const Channel> channels, double threshold)
      : channels_(channels),
        threshold_(threshold),
        channels_at_(site_count),
        explained_(channels.size()) {
    for (const Channel& channel : channels) {
      channels_at_[channel.from].push_back(&channel);
      channels_at_[channel.to].push_back(&channel);
    }
  }

  std::vector<Fault> run() && {
    for (const Symptom symptom :
         {Symptom::corrupt, Symptom::dead, Symptom::slow, Symptom::laggard}) {
      symptom_ = symptom;
      blame_what_all_share();
      blame_suspects(/*by_rank=*/false);
      blame_suspects(/*by_rank=*/true);
      for_each_run(channels_, site_pair, [&](std::span<const Channel> pair) { blame_link(pair); });
    }
    return std::move(faults_);
  }

 private:
  std::size_t index_of(const Channel& channel) const {
    return static_cast<std::size_t>(&channel - channels_.data());
  }
  bool is_open(const Channel& channel) const {
    return !explained_[index_of(channel)] && can_show(channel, symptom_);
  }
  bool is_bad(const Channel& channel) const {
    return is_open(channel) && shows(channel, symptom_, threshold_);
  }

  bool may_be_a_tier(const Channel& channel) const {
    return is_timing(symptom_) && channel.unbridged;
  }

  /// The usual rail speaks for each partner.
  Record record_of(const Suspect& suspect) const {
    std::vector<const Channel*> used;
    for (const Channel* channel : channels_at_[suspect.site]) {
      if (is_open(*channel) && !may_be_a_tier(*channel) && suspect.uses(*channel)) {
        used.push_back(channel);
      }
    }

    Record record;
    const auto partner = [&](const Channel* channel) { return channel->partner_of(suspect.site); };
    for_each_run(std::span(used), partner, [&](std::span<const Channel*> rails) {
      std::ranges::sort(rails, {}, [&](const Channel* rail) { return health(*rail, symptom_); });
      record.all.push_back(rails[rails.size() / 2]);
      if (is_bad(*record.all.back())) record.bad.push_back(record.all.back());
    });
    // A slower tier can hide a slow host, so it does not acquit one that is slow in its rack.
    const auto is_near = [](const Channel* channel) { return !channel->far; };
    if (is_timing(symptom_) && 2 * std::ranges::count_if(record.bad, is_near) >
                                   std::ranges::count_if(record.all, is_near)) {
      std::erase_if(record.all,
                    [&](const Channel* channel) { return channel->far && !is_bad(*channel); });
    }
    return record;
  }

  bool convicts(const Record& record) const {
    // Corruption comes and goes, so a host need not show it to most of its partners.
    const bool often_corrupt = symptom_ == Symptom::corrupt && record.bad.size() >= 3;
    return often_corrupt || (record.bad.size() >= 2 && record.bad_share() > 0.5);
  }

  Standing standing_of(std::span<const Channel* const> channels) const {
    if (!is_timing(symptom_)) return Standing::confirmed;
    int retests = 0;
    std::vector<double> shares;
    for (const Channel* channel : channels) {
      retests += channel->retests;
      for (const double gbytes_s : channel->best_retests_gbytes_s) {
        if (gbytes_s > 0) shares.push_back(gbytes_s / channel->expected_gbytes_s);
      }
    }
    if (retests < kRetestsToConfirm) return Standing::unconfirmed;
    std::ranges::sort(shares, std::greater());
    const bool failed = symptom_ == Symptom::slow
                            ? shares.size() >= 2 && (shares[0] + shares[1]) / 2 < 1 - threshold_
                            : std::ranges::all_of(channels, [&](const Channel* channel) {
                                return channel->retests == 0 || is_bad(*channel);
                              });
    return failed ? Standing::confirmed : Standing::recovered;
  }

  /// The ends of the bad channels, the worst first, so that they take their partners' blame.
  std::vector<Suspect> suspects(bool by_rank) const {
    std::set<Suspect> ends;
    for (const Channel& channel : channels_) {
      if (!is_bad(channel)) continue;
      for (const SiteIndex site : {channel.from, channel.to}) {
        ends.insert({site, by_rank ? channel.rank_at(site) : std::nullopt, site == channel.from});
      }
    }
    std::vector<std::pair<std::pair<double, std::size_t>, Suspect>> ranked;
    for (const Suspect& suspect : ends) {
      const Record record = record_of(suspect);
      if (convicts(record)) ranked.push_back({{record.bad_share(), record.bad.size()}, suspect});
    }
    std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.first; });
    std::vector<Suspect> worst_first;
    worst_first.reserve(ranked.size());
    for (const auto& [score, suspect] : ranked) worst_first.push_back(suspect);
    return worst_first;
  }

  /// A wrong interface or a broken library must not drain the whole cluster.
  void blame_what_all_share() {
    constexpr std::size_t kFewestPairs = 3;
    if (is_timing(symptom_)) return;
    Fault fault{.symptom = symptom_, .standing = Standing::confirmed, .everywhere = true};
    std::size_t pairs = 0;
    for_each_run(channels_, site_pair, [&](std::span<const Channel> pair) {
      const auto bad = std::ranges::find_if(pair, [&](const Channel& one) { return is_bad(one); });
      if (bad != pair.end()) fault.channels.push_back(&*bad);
      ++pairs;
    });
    if (pairs < kFewestPairs || fault.channels.size() < pairs) return;
    explained_.assign(explained_.size(), true);
    faults_.push_back(std::move(fault));
  }

  void blame_suspects(bool by_rank) {
    for (Suspect suspect : suspects(by_rank)) {
      Fault fault{.symptom = symptom_, .site = suspect.site, .rank = suspect.rank};
      for (const bool sending : {true, false}) {
        suspect.sending = sending;
        const Record record = record_of(suspect);
        if (!convicts(record)) continue;
        const Standing standing = standing_of(record.all);
        fault.standing = fault.channels.empty() ? standing : std::min(fault.standing, standing);
        append(fault.channels, record.bad);
        fault.partners_tested = std::max(fault.partners_tested, record.all.size());
        (sending ? fault.sending : fault.receiving) = true;
      }
      if (fault.channels.empty()) continue;
      for (const Channel* channel : channels_at_[suspect.site]) {
        if (!suspect.rank || channel->rank_at(suspect.site) == suspect.rank) {
          explained_[index_of(*channel)] = true;
        }
      }
      faults_.push_back(std::move(fault));
    }
  }

  void blame_link(std::span<const Channel> pair) {
    Fault fault{.symptom = symptom_};
    std::vector<const Channel*> confirmed;
    for (const Channel& channel : pair) {
      if (!is_bad(channel)) continue;
      fault.channels.push_back(&channel);
      if (!may_be_a_tier(channel) && standing_of(std::array{&channel}) == Standing::confirmed) {
        confirmed.push_back(&channel);
      }
    }
    if (fault.channels.empty()) return;
    if (!confirmed.empty()) fault = {symptom_, Standing::confirmed, {}, {}, std::move(confirmed)};
    for (const Channel& channel : pair) explained_[index_of(channel)] = true;
    faults_.push_back(std::move(fault));
  }

  std::span<const Channel> channels_;
  double threshold_;
  std::vector<std::vector<const Channel*>> channels_at_;  // by site, in order of partner
  std::vector<bool> explained_;
  Symptom symptom_ = Symptom::corrupt;
  std::vector<Fault> faults_;
};

}  // namespace

bool shows(const Channel& channel, Symptom symptom, double threshold) {
  // Latency varies with the path and the processor far more than bandwidth does.
  constexpr double kLatencyFactor = 3;
  constexpr double kLatencyMarginUs = 10;
  switch (symptom) {
    case Symptom::corrupt:
      return channel.wrong > 0;
    case Symptom::dead:
      return 2 * channel.dead > channel.attempts;
    case Symptom::slow:
      return channel.gbytes_s > 0 && channel.share() < 1 - threshold;
    case Symptom::laggard:
      break;
  }
  return channel.latency_us > kLatencyFactor * channel.expected_latency_us + kLatencyMarginUs;
}

std::vector<Fault> find_faults(std::size_t site_count, std::span<const Channel> channels,
                               double threshold) {
  return Inquiry(site_count, channels, threshold).run();
}

}  // namespace collbench
