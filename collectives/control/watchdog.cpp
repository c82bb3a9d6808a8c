#include "collectives/control/watchdog.hpp"

#include <algorithm>
#include <utility>

namespace collbench {
namespace {

/// How long after the last arrival a job that cannot start still waits for more ranks.
constexpr Seconds kLateComerPatience{3};

}  // namespace

Watchdog::Watchdog(int world_size, int judge, Timeouts timeouts)
    : judge_(judge),
      timeouts_(timeouts),
      ranks_(static_cast<std::size_t>(world_size)),
      last_heard_(ranks_.size()) {
  if (judge != 0) start(Seconds(0));
}

void Watchdog::joined(int rank, const std::string& host, Seconds now) {
  ranks_[std::size_t(rank)] = {Presence::present, host, {Phase::waiting}};
  last_heard_[std::size_t(rank)] = last_progress_ = now;
}

void Watchdog::heard(int rank, const Position& position, Seconds now) {
  last_heard_[std::size_t(rank)] = now;
  const bool moved = std::exchange(ranks_[std::size_t(rank)].position, position) != position;
  if (moved || position.phase == Phase::printing) last_progress_ = now;
}

void Watchdog::troubled(int rank, const Trouble& trouble) {
  std::optional<Trouble>& first = ranks_[std::size_t(rank)].trouble;
  if (!first) first = trouble;
}

void Watchdog::lost(int rank) { ranks_[std::size_t(rank)].presence = Presence::gone; }

void Watchdog::object(const Objection& objection, Seconds now) {
  constexpr std::size_t kMostObjections = 16;
  if (objections_.size() < kMostObjections) objections_.push_back(objection);
  if (objection.differs_from_leader) ++dissenters_;
  last_progress_ = now;
}

void Watchdog::start(Seconds now) {
  started_ = true;
  last_progress_ = now;
  for (RankState& state : ranks_) {
    if (state.presence == Presence::absent) state.presence = Presence::excused;
  }
}

Watchdog::Step Watchdog::check(Seconds now) {
  if (has_objections()) {
    const bool late = now > std::min(last_progress_ + kLateComerPatience, timeouts_.start);
    return {.ending = late ? std::optional(ending_of_objections()) : std::nullopt};
  }
  if (!roll_called_) {
    if (!alarmed(now)) return {.notice = notice(now)};
    roll_called_ = now;
    return {.call_roll = true};
  }
  if (!all_answered_since(*roll_called_) && now < *roll_called_ + kRollCallPatience) return {};
  return {.ending = judge(now)};
}

/// When more ranks differ from rank 0 than agree with it, its side is the odd one out.
Ending Watchdog::ending_of_objections() const {
  Finding admitted;
  for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
    if (ranks_[rank].presence == Presence::absent) continue;
    admitted.ranks.push_back(static_cast<int>(rank));
    if (std::ranges::count(admitted.hosts, ranks_[rank].host) == 0) {
      admitted.hosts.push_back(ranks_[rank].host);
    }
  }
  Ending ending;
  for (const Objection& objection : objections_) {
    Finding& finding = ending.findings.emplace_back(objection.finding);
    if (!objection.differs_from_leader || dissenters_ <= admitted.ranks.size()) continue;
    finding.ranks = admitted.ranks;
    finding.hosts = admitted.hosts;
    finding.message +=
        fmt::format(" Most ranks differ from rank 0 ({}) in this way.", ranks_[0].host);
    break;
  }
  return ending;
}

bool Watchdog::alarmed(Seconds now) const {
  const auto failed = [&](std::size_t rank, Seconds patience) {
    const RankState& state = ranks_[rank];
    return state.presence == Presence::gone ||
           (state.presence == Presence::present && now - last_heard_[rank] > patience);
  };
  const bool trouble =
      std::ranges::any_of(ranks_, [](const RankState& state) { return state.trouble.has_value(); });
  if (judge_ != 0) return trouble || failed(0, timeouts_.progress + kDeputyPatience);

  for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
    if (failed(rank, timeouts_.progress)) return true;
  }
  return trouble || (started_ ? now - last_progress_ > timeouts_.progress : now > timeouts_.start);
}

bool Watchdog::all_answered_since(Seconds time) const {
  return std::ranges::none_of(with_silent_since(time), [](const RankState& state) {
    return state.presence == Presence::silent;
  });
}

std::vector<RankState> Watchdog::with_silent_since(Seconds time) const {
  std::vector<RankState> states = ranks_;
  for (std::size_t rank = 0; rank < states.size(); ++rank) {
    if (states[rank].presence == Presence::present && last_heard_[rank] < time) {
      states[rank].presence = Presence::silent;
    }
  }
  return states;
}

std::optional<Ending> Watchdog::judge(Seconds now) {
  std::vector<RankState> states = with_silent_since(roll_called_.value_or(now));
  roll_called_.reset();
  const bool leader_lost =
      states[0].presence == Presence::silent || states[0].presence == Presence::gone;
  if (judge_ != 0 && !leader_lost) return std::nullopt;

  Circumstances circumstances{.judge = judge_};
  if (started_ && now - last_progress_ > timeouts_.progress) {
    circumstances.stalled_for = timeouts_.progress;
  }
  if (!started_ && now > timeouts_.start) circumstances.joining_for = timeouts_.start;
  Ending ending = find_culprits(states, circumstances);
  if (ending.findings.empty()) return std::nullopt;  // it recovered just in time
  ranks_ = std::move(states);
  return ending;
}

std::optional<std::string> Watchdog::notice(Seconds now) {
  const Seconds interval = timeouts_.notice_interval();
  if (now - std::max(last_progress_, last_notice_) < interval) return std::nullopt;
  const std::vector<RankState> states = with_silent_since(now - 3 * timeouts_.heartbeat_interval());
  if (judge_ != 0 && states[0].presence != Presence::silent) return std::nullopt;
  last_notice_ = now;
  return fmt::format("waiting {} ({:.0f} s of at most {})", describe_wait(states),
                     (started_ ? now - last_progress_ : now).count(),
                     format_duration(started_ ? timeouts_.progress : timeouts_.start));
}

}  // namespace collbench
