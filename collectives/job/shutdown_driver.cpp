#include "collectives/job/shutdown_driver.hpp"

#include <system_error>
#include "collectives/control/client.hpp"

namespace collbench {

ShutdownDriver::ShutdownDriver(const SessionOptions& options, bool launcher_drops_output,
                               ShutdownActions actions,
                               std::function<void(const std::string&)> notice)
    : actions_(std::move(actions)),
      shutdown_(options.timeouts.progress, launcher_drops_output),
      session_(options, {.on_notice = std::move(notice),
                         .on_failure = [this](const EarlyEnd& end) { on_failure(end); },
                         .on_exit_message =
                             [this](const ExitMessage& message) {
                               shutdown_.receive(message);
                               advance();
                             },
                         .on_signal = [this] { shutdown_.note_signal(); },
                         .on_tick = [this] { advance(); }}) {}

ShutdownDriver::~ShutdownDriver() {
  session_.client().stop();
  for (std::thread& thread : threads_) thread.join();
}

int ShutdownDriver::finish(int exit_code) {
  session_.progress().enter(Phase::waiting);
  if (session_.is_leader()) {
    session_.client().post([this, exit_code] {
      shutdown_.receive({exit_code, /*orderly=*/true});
      advance();
    });
  }
  return exit_code_.take();
}

int ShutdownDriver::report_error(const RankError& error) {
  session_.client().report(error);
  return exit_code_.take();
}

int ShutdownDriver::fail(const EarlyEnd& end, int exit_code) {
  session_.client().post([this, end, exit_code] {
    if (session_.is_leader()) return on_failure(end);
    shutdown_.fail_quietly(exit_code);
    advance();
  });
  return exit_code_.take();
}

void ShutdownDriver::on_failure(const EarlyEnd& end) {
  if (!failure_) failure_ = end;
  if (end.signal != 0) shutdown_.note_signal();
  shutdown_.fail();
  advance();
}

void ShutdownDriver::advance() {
  while (const auto step = shutdown_.advance(session_.client().state())) begin(*step);
}

void ShutdownDriver::begin(Shutdown::Step step) {
  using enum Shutdown::Step;
  Client& client = session_.client();
  const ExitMessage message = shutdown_.exit_message();
  switch (step) {
    case writing_report:
      return run_in_background(
          step, [this, end = failure_ ? *failure_ : client.describe_leader_loss(),
                 copy = client.leader_report()] { return actions_.write_report(end, copy); });
    case printing_report:
      return run_in_background(step, actions_.print_report);
    case announcing:
      return client.announce(message);
    case stopping_backend:
      return run_in_background(step, [this, message] {
        actions_.stop_backend(message.exit_code);
        return std::nullopt;
      });
    case exiting:
      if (!message.orderly) actions_.exit(message.exit_code);
      client.close();
      return exit_code_.put(message.exit_code);
    default:
      return;
  }
}

/// Heartbeats go on meanwhile, and work that hangs is left behind.
void ShutdownDriver::run_in_background(Shutdown::Step step,
                                       std::function<std::optional<int>()> work) {
  const auto run = [this, step, work = std::move(work)] {
    session_.client().post([this, step, exit_code = work()] {
      shutdown_.complete(step, exit_code);
      advance();
    });
  };
  try {
    threads_.emplace_back(run);
  } catch (const std::system_error&) {
    run();  // a limit on threads may be the very failure that has to be reported
  }
}

}  // namespace collbench
