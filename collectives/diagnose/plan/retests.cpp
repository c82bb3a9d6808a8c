#include "collectives/diagnose/plan/retests.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace collbench {
namespace {

/// A corrupt or dead link is tried once more, in case it was a fluke.
bool wants_retest(const Fault& link) {
  if (link.everywhere) return false;
  return link.standing == Standing::unconfirmed || link.channels.front()->retests == 0;
}

/// Rails that share an adapter divide it unevenly, so when only some are slow they run alone.
std::set<int> rails_to_retest(const Fault& fault, const Assessment& assessment) {
  if (fault.symptom != Symptom::slow || (fault.site && !fault.rank)) return {};
  std::set<int> slow, all;
  for (const Channel* channel : fault.channels) slow.insert(channel->evidence->rail.value_or(0));
  const auto pair = site_pair(*fault.channels.front());
  for (auto channel = std::ranges::lower_bound(assessment.channels, pair, {}, site_pair);
       channel != assessment.channels.end() && site_pair(*channel) == pair; ++channel) {
    all.insert(channel->evidence->rail.value_or(0));
  }
  return fault.site || slow.size() < all.size() ? slow : std::set<int>();
}

/// Led by the other end, so that a link that dies in one direction shows which.
Pairing again(const Fault& link, const Assessment& assessment) {
  const Channel& channel = *link.channels.front();
  const SiteIndex leader = channel.retests % 2 == 0 ? channel.high() : channel.low();
  return {leader, channel.partner_of(leader), rails_to_retest(link, assessment)};
}

std::vector<bool> unblamed_sound_sites(const Assessment& assessment) {
  std::vector<bool> good = assessment.fabric.sound;
  for (const Fault& fault : assessment.faults) {
    if (fault.site) good[*fault.site] = false;
  }
  return good;
}

SiteIndex distance(SiteIndex first, SiteIndex second) {
  return std::max(first, second) - std::min(first, second);
}

class QuickRound {
 public:
  explicit QuickRound(const Assessment& assessment)
      : good_(unblamed_sound_sites(assessment)), busy_(good_.size()) {
    std::vector<std::set<SiteIndex>> bad_partners(good_.size());
    std::vector<std::set<SiteIndex>> partners(good_.size());
    for (const Channel& channel : assessment.channels) {
      retests_[site_pair(channel)] = channel.retests;
      for (const SiteIndex site : {channel.from, channel.to}) {
        partners[site].insert(channel.partner_of(site));
        if (channel.wrong + channel.dead > 0 ||
            shows(channel, Symptom::slow, assessment.fabric.threshold)) {
          bad_partners[site].insert(channel.partner_of(site));
        }
      }
    }
    for (SiteIndex site = 0; site < good_.size(); ++site) {
      if (bad_partners[site].size() == partners[site].size()) good_[site] = false;
    }
    // Among few sites, one fault makes all of them suspects, so they retest with each other.
    has_good_partners_ = std::ranges::count(good_, true) >= 2;
    if (const auto& tiers = assessment.fabric.tiers) find_rack_mates(*tiers, assessment.channels);
  }

  /// Healthy sites between a slow one and the end of their rack look bad, and clear each other.
  void pair_suspects(SiteIndex site, std::size_t apart) {
    for (SiteIndex other = site; other <= site + apart; ++other) {
      if (other >= good_.size() || good_[other]) return;
    }
    add({site, site + apart});
  }

  /// Inside its rack if that is known, where a slower tier cannot hide a slow site.
  void retest_in_rack(SiteIndex site) {
    std::vector<SiteIndex> mates(rack_mates_[site].begin(), rack_mates_[site].end());
    std::erase_if(mates, [&](SiteIndex mate) { return busy_[mate] || !good_[mate]; });
    if (mates.empty()) return;
    add({site, std::ranges::min(mates, {}, [&](SiteIndex mate) {
           return std::pair(retests_between(site, mate), distance(site, mate));
         })});
  }

  /// With the nearest good site that is free, on the given side if there is one.
  void retest_site(SiteIndex site, int side) {
    if (busy_[site]) return;
    for (const int retests_so_far : {0, 1, 2}) {
      for (const int step : {side, -side}) {
        const auto partner = nearest(site, step, [&](SiteIndex other) {
          return !busy_[other] && retests_between(site, other).value_or(0) == retests_so_far;
        });
        if (partner && add({site, *partner})) return;
      }
    }
  }

  /// A pair that leaps over a suspect shows whether its neighbours share a rack.
  void bridge(SiteIndex site) {
    const auto is_free = [&](SiteIndex other) { return !busy_[other]; };
    const auto before = nearest(site, -1, is_free);
    const auto after = nearest(site, 1, is_free);
    if (before && after) add({*before, *after});
  }

  /// If the pairs that leap over each end are slow too, the link is where two racks meet.
  void retest_link(const Channel& link, const Pairing& same_again) {
    if (!good_[link.from] || !good_[link.to]) return;
    if (!link.unbridged) {
      add(same_again);
      return;
    }
    for (const SiteIndex end : {link.from, link.to}) {
      const SiteIndex other_end = link.partner_of(end);
      const auto beyond = nearest(end, end < other_end ? -1 : 1, [&](SiteIndex other) {
        return !busy_[other] && !retests_between(other, other_end);
      });
      if (beyond) add({other_end, *beyond});
    }
  }

  bool is_good(SiteIndex site) const { return good_[site]; }
  std::vector<Pairing> take() && { return std::move(pairings_); }

 private:
  void find_rack_mates(const Tiers& tiers, std::span<const Channel> channels) {
    std::vector<const Rack*> rack_of(good_.size());
    for (const Rack& rack : tiers.racks) {
      for (const SiteIndex site : rack.sites) rack_of[site] = &rack;
    }
    for (const Channel& channel : channels) {
      const Rack* rack = rack_of[channel.to];
      if (channel.far || good_[channel.from] || rack == nullptr) continue;
      rack_mates_[channel.from].insert(rack->sites.begin(), rack->sites.end());
    }
  }

  std::optional<int> retests_between(SiteIndex first, SiteIndex second) const {
    const auto found = retests_.find(std::minmax(first, second));
    return found == retests_.end() ? std::nullopt : std::optional(found->second);
  }

  template <class Suits>
  std::optional<SiteIndex> nearest(SiteIndex site, int step, const Suits& suits) const {
    const auto onward = [&](SiteIndex at) { return step < 0 ? at - 1 : at + 1; };
    for (SiteIndex other = onward(site); other < good_.size(); other = onward(other)) {
      if ((good_[other] || !has_good_partners_) && suits(other)) return other;
    }
    return std::nullopt;
  }

  bool add(const Pairing& pairing) {
    if (busy_[pairing.first] || busy_[pairing.second]) return false;
    busy_[pairing.first] = busy_[pairing.second] = true;
    pairings_.push_back(pairing);
    return true;
  }

  std::vector<bool> good_;
  std::vector<bool> busy_;
  bool has_good_partners_ = true;
  std::map<std::pair<SiteIndex, SiteIndex>, int> retests_;  // of each pair that was measured
  std::map<SiteIndex, std::set<SiteIndex>> rack_mates_;     // of each suspect
  std::vector<Pairing> pairings_;
};

}  // namespace

std::vector<Pairing> full_retests(const Assessment& assessment) {
  const std::vector<bool> good = unblamed_sound_sites(assessment);
  std::vector<Pairing> pairings;
  for (const Fault& fault : assessment.faults) {
    if (!fault.site) {
      if (wants_retest(fault)) pairings.push_back(again(fault, assessment));
    } else if (fault.standing == Standing::unconfirmed) {
      const SiteIndex site = *fault.site;
      const Channel* best = std::ranges::min(fault.channels, {}, [&](const Channel* channel) {
        const SiteIndex partner = channel->partner_of(site);
        return std::tuple(!good[partner], channel->retests, distance(site, partner));
      });
      pairings.push_back({site, best->partner_of(site), rails_to_retest(fault, assessment)});
    }
  }
  return pairings;
}

std::vector<Pairing> quick_retests(const Assessment& assessment, int pass) {
  QuickRound round(assessment);
  std::vector<SiteIndex> suspects;
  for (SiteIndex site = 0; site < assessment.fabric.sound.size(); ++site) {
    if (!round.is_good(site)) suspects.push_back(site);
  }
  // Neighbours compete for partners, so they take turns to choose first.
  if (pass == 3) std::ranges::reverse(suspects);
  for (const SiteIndex site : suspects) {
    if (pass < 2) round.pair_suspects(site, pass == 0 ? 2 : 3);
    if (pass >= 2) round.retest_in_rack(site);
  }
  for (const SiteIndex site : suspects) round.retest_site(site, pass % 2 == 0 ? -1 : 1);
  if (pass >= 2) {
    for (const SiteIndex site : suspects) round.bridge(site);
  }
  for (const Fault& fault : assessment.faults) {
    if (!fault.site && wants_retest(fault)) {
      round.retest_link(*fault.channels.front(), again(fault, assessment));
    }
  }
  std::vector<Pairing> pairings = std::move(round).take();
  for (const Fault& fault : assessment.faults) {
    const auto pairing = std::ranges::find(pairings, fault.site, &Pairing::first);
    if (pairing != pairings.end()) pairing->rails = rails_to_retest(fault, assessment);
  }
  return pairings;
}

}  // namespace collbench
