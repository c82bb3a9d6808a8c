#include "collectives/diagnose/blame/spells.hpp"

#include "collectives/core/statistics.hpp"
#include "collectives/core/units.hpp"

namespace collbench {
namespace {

struct Spell {
  double began_s;
  double ended_s;
};

/// From the first to the last of its timings that are about as slow as the slowest.
Spell bad_part_of(const PairMeasurement& row) {
  Spell spell{*row.at_s, *row.at_s};
  const double slow_us = 0.5 * quantile(row.samples_us, 1);
  double now_s = *row.at_s;
  for (const double time_us : row.samples_us) {
    now_s += time_us / 1e6;
    if (time_us >= slow_us) spell.ended_s = now_s;
    if (time_us < slow_us && spell.ended_s == spell.began_s) spell = {now_s, now_s};
  }
  return spell;
}

}  // namespace

void add_spells(Finding& finding, const Fault& fault,
                std::chrono::system_clock::time_point started_at) {
  constexpr std::size_t kMostSpells = 1000;
  if (fault.is_steady || fault.is_under_load) return;
  std::map<int, std::optional<Spell>> rounds;
  for (const Sample* sample : fault.samples) rounds[sample->round()];
  for (const Sample* sample : fault.bad) {
    if (!sample->row->at_s) continue;
    const Spell own = bad_part_of(*sample->row);
    const Spell known = rounds[sample->round()].value_or(own);
    rounds[sample->round()] = {std::min(known.began_s, own.began_s),
                               std::max(known.ended_s, own.ended_s)};
  }
  const auto date = [&](double at_s) {
    return format_utc(started_at + std::chrono::round<std::chrono::seconds>(Seconds(at_s)));
  };
  std::vector<std::string> began, ended;
  bool is_in_spell = false;
  for (const auto& [round, spell] : rounds) {
    if (spell && !is_in_spell) {
      if (began.size() == kMostSpells) break;
      began.push_back(date(spell->began_s));
      ended.emplace_back();
    }
    if (spell) ended.back() = date(spell->ended_s);
    is_in_spell = spell.has_value();
  }
  const auto is_bad = [](const auto& round) { return round.second.has_value(); };
  if (began.empty() || std::ranges::all_of(rounds, is_bad)) return;
  finding.at = began.front();
  finding.evidence.insert({{"spells_began_at", began}, {"spells_ended_at", ended}});
}

}  // namespace collbench
