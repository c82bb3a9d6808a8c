#include "collectives/control/watchdog.hpp"

#include <algorithm>
#include <utility>

#include "collectives/core/append.hpp"

namespace collbench {

Watchdog::Watchdog(int world_size, int observer, Timeouts timeouts)
    : observer_(observer),
      timeouts_(timeouts),
      ranks_(static_cast<std::size_t>(world_size)),
      last_heard_(ranks_.size()) {
  if (observer != 0) start(Seconds(0));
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

void Watchdog::failed(int rank, const RankError& error) {
  std::optional<RankError>& first = ranks_[std::size_t(rank)].error;
  if (!first) first = error;
}

void Watchdog::lost(int rank) { ranks_[std::size_t(rank)].presence = Presence::gone; }

void Watchdog::reject(const JoinError& join_error, Seconds now) {
  constexpr std::size_t kMostJoinErrors = 16;
  if (join_errors_.size() < kMostJoinErrors) join_errors_.push_back(join_error);
  if (join_error.differs_from_leader) ++differing_ranks_;
  last_progress_ = now;
}

void Watchdog::start(Seconds now) {
  started_ = true;
  last_progress_ = now;
  for (RankState& state : ranks_) {
    if (state.presence == Presence::absent) state.presence = Presence::excluded;
  }
}

Watchdog::Actions Watchdog::check(Seconds now) {
  if (has_join_errors()) {
    const bool late = now > std::min(last_progress_ + timings::kLateJoin, timeouts_.start);
    return {.early_end = late ? std::optional(early_end_of_join_errors()) : std::nullopt};
  }
  if (!pinged_at_) {
    if (!alarmed(now)) return {.notice = notice(now)};
    pinged_at_ = now;
    return {.ping_ranks = true};
  }
  if (!all_answered_since(*pinged_at_) && now < *pinged_at_ + timings::kPing) return {};
  return {.early_end = find_early_end(now)};
}

/// When more ranks differ from rank 0 than agree with it, it is the suspect.
EarlyEnd Watchdog::early_end_of_join_errors() const {
  Finding admitted;
  for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
    if (ranks_[rank].presence == Presence::absent) continue;
    admitted.ranks.push_back(static_cast<int>(rank));
    append_once(admitted.hosts, ranks_[rank].host);
  }
  EarlyEnd early_end;
  for (const JoinError& join_error : join_errors_) {
    Finding& finding = early_end.findings.emplace_back(join_error.finding);
    if (!join_error.differs_from_leader || differing_ranks_ <= admitted.ranks.size()) continue;
    finding.ranks = admitted.ranks;
    finding.hosts = admitted.hosts;
    finding.evidence["most_ranks_differ"] = true;
    break;
  }
  return early_end;
}

bool Watchdog::alarmed(Seconds now) const {
  const auto is_lost = [&](std::size_t rank, Seconds timeout) {
    const RankState& state = ranks_[rank];
    return state.presence == Presence::gone ||
           (state.presence == Presence::present && now - last_heard_[rank] > timeout);
  };
  const bool error =
      std::ranges::any_of(ranks_, [](const RankState& state) { return state.error.has_value(); });
  if (observer_ != 0) return error || is_lost(0, timeouts_.progress + timings::kStandbyDelay);

  for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
    if (is_lost(rank, timeouts_.progress)) return true;
  }
  return error || (started_ ? now - last_progress_ > timeouts_.progress : now > timeouts_.start);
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

std::optional<EarlyEnd> Watchdog::find_early_end(Seconds now) {
  std::vector<RankState> states = with_silent_since(pinged_at_.value_or(now));
  pinged_at_.reset();
  const bool leader_lost =
      states[0].presence == Presence::silent || states[0].presence == Presence::gone;
  if (observer_ != 0 && !leader_lost) return std::nullopt;

  WatchState watch{.observer = observer_};
  if (started_ && now - last_progress_ > timeouts_.progress) {
    watch.stalled_for = timeouts_.progress;
  }
  if (!started_ && now > timeouts_.start) watch.joining_for = timeouts_.start;
  EarlyEnd early_end = find_culprits(states, watch);
  if (early_end.findings.empty()) return std::nullopt;  // it recovered just in time
  ranks_ = std::move(states);
  return early_end;
}

std::optional<std::string> Watchdog::notice(Seconds now) {
  const Seconds interval = timeouts_.notice_interval();
  if (now - std::max(last_progress_, last_notice_) < interval) return std::nullopt;
  const std::vector<RankState> states = with_silent_since(now - 3 * timeouts_.heartbeat_interval());
  if (observer_ != 0 && states[0].presence != Presence::silent) return std::nullopt;
  last_notice_ = now;
  return fmt::format("waiting {} ({:.0f} s of at most {})", describe_wait(states),
                     (started_ ? now - last_progress_ : now).count(),
                     format_duration(started_ ? timeouts_.progress : timeouts_.start));
}

}  // namespace collbench
