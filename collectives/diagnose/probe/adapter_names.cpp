#include "collectives/diagnose/probe/adapter_names.hpp"

#include <fmt/ranges.h>

namespace collbench {

void name_adapters(std::span<Attachment> ranks, const TrialOutcome& trial) {
  using Names = std::vector<std::string>;
  std::map<std::string_view, std::size_t> ranks_so_far;
  std::vector<std::size_t> places;
  std::map<std::size_t, std::map<Names, int>> votes;              // by place
  std::map<std::string_view, decltype(AdapterUse::guids)> guids;  // by host
  const auto used_by = [&](const Attachment& rank) {
    const auto use = trial.adapters.find(*rank.rank);
    return use == trial.adapters.end() ? AdapterUse() : use->second;
  };
  for (const Attachment& rank : ranks) {
    places.push_back(ranks_so_far[rank.host]++);
    AdapterUse use = used_by(rank);
    if (!use.used.empty()) ++votes[places.back()][use.used];
    guids[rank.host].merge(use.guids);
  }
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    Attachment& rank = ranks[i];
    Names names = used_by(rank).used;
    if (names.empty() && votes.contains(places[i])) {
      const auto count_of = [](const auto& vote) { return vote.second; };
      names = std::ranges::max_element(votes[places[i]], {}, count_of)->first;
    }
    if (!names.empty()) {
      rank.adapter = fmt::format("{}", fmt::join(names, "+"));
      rank.guid = guids[rank.host][names[0]];
    } else if (votes.empty() && trial.rails_slow_each_other) {
      rank.adapter = "shared";
    }
  }
}

}  // namespace collbench
