#pragma once

#include <cstdint>
#include <optional>

#include "collectives/control/channel_state.hpp"
#include "collectives/control/messages.hpp"
#include "collectives/control/timings.hpp"

namespace collbench {

/// Decides how one rank leaves its job, and how long each step may take. It does no I/O.
///
/// A rank that knows why the job ends writes the report and prints it. That is rank 0; or the
/// standby rank, once rank 0 is lost; or any rank that hears from neither. The other ranks get an
/// exit message and begin at `announcing`. No step can hold up the next for longer than its timing.
class Shutdown {
 public:
  enum class Step : std::uint8_t {
    running,
    waiting_for_leader,  // to print an error that this rank has too
    writing_report,
    printing_report,
    announcing,  // the exit message, to the ranks on this rank's hub
    stopping_backend,
    flushing_launcher,
    exiting,
  };

  Shutdown(Seconds progress_timeout, bool launcher_drops_output)
      : progress_timeout_(progress_timeout), launcher_drops_output_(launcher_drops_output) {}

  /// This rank has to report why the job ends.
  void fail() { must_report_ = true; }
  /// Every rank has the same error, and rank 0 reports it.
  void fail_quietly(int exit_code);
  /// The first one counts. An orderly one is too late once this rank is writing a failure.
  void receive(const ExitMessage& message);
  void note_signal() { got_signal_ = true; }
  /// The work of a step is done, and may have changed the exit code.
  void complete(Step step, std::optional<int> exit_code = std::nullopt);

  /// The next step, if it begins now. Call it until it gives none.
  std::optional<Step> advance(const ChannelState& channel);

  /// Final from `announcing` on.
  ExitMessage exit_message() const { return received_.value_or(ExitMessage{exit_code_}); }

 private:
  bool leader_is_lost(const ChannelState& channel) const;
  Seconds time_allowed() const;
  Step next_step(const ChannelState& channel) const;

  Seconds progress_timeout_;
  bool launcher_drops_output_;
  Step step_ = Step::running;
  Seconds step_began_{0};
  bool step_is_complete_ = false;
  bool must_report_ = false;
  bool is_quiet_ = false;
  bool got_signal_ = false;
  std::optional<ExitMessage> received_;
  int exit_code_ = static_cast<int>(ExitCode::hang);
};

}  // namespace collbench
