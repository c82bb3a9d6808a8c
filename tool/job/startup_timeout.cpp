#include "tool/job/startup_timeout.hpp"

#include <unistd.h>

#include <future>

#include "collectives/control/event_loop.hpp"
#include "collectives/control/watch_clock.hpp"
#include "tool/io/terminal.hpp"

namespace collbench {

void run_with_timeout(const std::string& awaited, const Timeouts& timeouts,
                      const std::function<void()>& step,
                      const std::function<void(const Error&)>& on_failure) {
  const auto give_up = [&](const Error& error, int exit_code) {
    tell(error.what());
    on_failure(error);
    _exit(exit_code);
  };
  std::future<void> done = std::async(std::launch::async, step);
  WatchClock clock;
  Seconds next_notice = timeouts.notice_interval();
  while (done.wait_for(WatchClock::kTick) != std::future_status::ready) {
    const Seconds waited = clock.advance();
    if (const int signal = pending_stop_signal()) {
      give_up(EnvironmentError("interrupted while waiting for {}.", awaited),
              exit_code_for_signal(signal));
    }
    if (waited > timeouts.start) {
      give_up(CommunicationError("waited {} for {}, in vain. See whether nvidia-smi hangs too; "
                                 "--start-timeout allows more time.",
                                 format_duration(timeouts.start), awaited),
              static_cast<int>(ExitCode::hang));
    }
    if (waited < next_notice) continue;
    next_notice += timeouts.notice_interval();
    tell(fmt::format("waiting for {} ({:.0f} s of at most {})", awaited, waited.count(),
                     format_duration(timeouts.start)));
  }
  done.get();
}

}  // namespace collbench
