#include "collectives/job/shutdown.hpp"

#include <algorithm>

namespace collbench {

void Shutdown::fail_quietly(int exit_code) {
  if (step_ != Step::running) return;
  is_quiet_ = true;
  exit_code_ = exit_code;
}

void Shutdown::receive(const ExitMessage& message) {
  const bool is_too_late = step_ >= Step::announcing || (message.orderly && step_ != Step::running);
  if (!received_ && !is_too_late) received_ = message;
}

void Shutdown::complete(Step step, std::optional<int> exit_code) {
  if (step != step_) return;
  step_is_complete_ = true;
  exit_code_ = exit_code.value_or(exit_code_);
}

std::optional<Shutdown::Step> Shutdown::advance(const ChannelState& channel) {
  const Step next = next_step(channel);
  if (next == step_) return std::nullopt;
  step_ = next;
  step_began_ = channel.now;
  step_is_complete_ = false;
  return step_;
}

/// True only once the standby rank has also had its time to send an exit message.
bool Shutdown::leader_is_lost(const ChannelState& channel) const {
  if (!channel.leader_heard_at) return false;
  if (channel.leader_closed_at) {
    return channel.now >=
           *channel.leader_closed_at + (channel.has_standby ? timings::kStandbyReport : Seconds(0));
  }
  Seconds lost_at = *channel.leader_heard_at + progress_timeout_;
  // A rank with an error does not wait for the whole time-out, as a live hub answers its
  // heartbeats.
  if (channel.error_sent_at) {
    lost_at = std::min(lost_at, std::max(*channel.error_sent_at, *channel.leader_heard_at));
  }
  return channel.now >= lost_at + timings::kStandbyReport;
}

Seconds Shutdown::time_allowed() const {
  switch (step_) {
    case Step::waiting_for_leader:
      return timings::kLeaderReport;
    case Step::writing_report:
      return timings::kWriteReport;
    case Step::printing_report:
      return got_signal_ ? timings::kPrintReportAfterSignal : timings::kPrintReport;
    case Step::announcing:
      return timings::kDisconnect;
    case Step::stopping_backend:
      return timings::kStopBackend;
    case Step::flushing_launcher:
      return timings::kLauncherFlush;
    default:
      return Seconds::max();
  }
}

Shutdown::Step Shutdown::next_step(const ChannelState& channel) const {
  const bool is_over = step_is_complete_ || channel.now - step_began_ >= time_allowed();
  switch (step_) {
    case Step::running:
      if (received_) return Step::announcing;
      if (must_report_ || leader_is_lost(channel)) return Step::writing_report;
      return is_quiet_ ? Step::waiting_for_leader : step_;
    case Step::waiting_for_leader:
      return is_over || received_ ? Step::announcing : step_;
    case Step::writing_report:
      if (step_is_complete_) return Step::printing_report;
      return is_over ? Step::announcing : step_;
    case Step::printing_report:
      return is_over ? Step::announcing : step_;
    case Step::announcing:
      if (!is_over && !channel.all_ranks_left) return step_;
      return exit_message().orderly ? Step::exiting : Step::stopping_backend;
    case Step::stopping_backend:
      if (!is_over) return step_;
      return launcher_drops_output_ ? Step::flushing_launcher : Step::exiting;
    case Step::flushing_launcher:
      return is_over ? Step::exiting : step_;
    case Step::exiting:
      break;
  }
  return step_;
}

}  // namespace collbench
