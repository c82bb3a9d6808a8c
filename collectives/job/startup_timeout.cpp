#include "collectives/job/startup_timeout.hpp"

#include <fmt/format.h>

#include <future>
#include <thread>

#include "collectives/control/event_loop.hpp"
#include "collectives/control/watch_clock.hpp"

namespace collbench {

std::optional<EarlyEnd> ask_drivers(const std::function<void()>& step, int rank,
                                    const std::string& host, const Timeouts& timeouts,
                                    const std::function<void(std::string_view)>& notice) {
  std::packaged_task<void()> task(step);
  std::future<void> done = task.get_future();
  std::thread asking(std::move(task));
  WatchClock clock;
  Seconds next_notice = timeouts.notice_interval();
  while (done.wait_for(WatchClock::kTick) != std::future_status::ready) {
    const Seconds waited = clock.advance();
    if (const int signal = pending_stop_signal(); signal != 0 || waited > timeouts.start) {
      asking.detach();
      if (signal != 0) return early_end_of({Reason::signal, "", signal}, rank, host);
      return EarlyEnd{
          {make_finding(Reason::driver_timed_out,
                        {{"timeout_s", timeouts.start.count()}, {"observer_host", host}})}};
    }
    if (waited < next_notice) continue;
    next_notice += timeouts.notice_interval();
    notice(fmt::format("waiting for the drivers and libraries of {} ({:.0f} s of at most {})", host,
                       waited.count(), format_duration(timeouts.start)));
  }
  asking.join();
  done.get();
  return std::nullopt;
}

}  // namespace collbench
