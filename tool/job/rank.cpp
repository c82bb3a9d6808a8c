#include "tool/job/rank.hpp"

#include <unistd.h>

#include <algorithm>
#include <future>
#include <thread>

#include "collectives/control/network.hpp"
#include "collectives/core/files.hpp"
#include "collectives/core/version.hpp"
#include "collectives/inventory/facts.hpp"
#include "collectives/inventory/variables.hpp"
#include "tool/job/counter_watch.hpp"
#include "tool/job/handshake.hpp"
#include "tool/job/own_ranks.hpp"

namespace collbench {

namespace {

constexpr Seconds kAbortPatience{2};
/// Hydra drops the output that it has not yet passed on when it ends a job.
constexpr Seconds kOutputGrace{0.3};

RunInfo describe_run(const RankSetup& setup, std::string_view command) {
  return {.tool_version = std::string(version()),
          .command = std::string(command),
          .backend = std::string(setup.backend.entry->name),
          .backend_reason = setup.backend.reason,
          .launcher = std::string(name_in(kLaunchers, setup.launch.launcher)),
          .world_size = setup.launch.world_size,
          .started_at = now_utc(),
          .labels = setup.settings.labels,
          .settings = settings_of(setup.arguments),
          .libraries = setup.backend.availability.versions,
          .variables = collective_variables()};
}

RankError rank_error_of(const std::exception& exception) {
  const auto* const error = dynamic_cast<const Error*>(&exception);
  if (dynamic_cast<const std::bad_alloc*>(&exception) != nullptr) {
    return {Reason::cannot_run, "the host ran out of memory. Use smaller sizes or fewer ranks."};
  }
  const Reason reason = error == nullptr                               ? Reason::bug
                        : dynamic_cast<const LauncherMismatch*>(error) ? Reason::wrong_launcher
                        : error->code() == ExitCode::usage             ? Reason::bad_input
                        : error->code() == ExitCode::hang              ? Reason::call_failed
                                                                       : Reason::cannot_run;
  return {reason, exception.what()};
}

/// Unless told to end the job, Hydra waits for ever for a process that never became a rank. And
/// once one rank leaves MPI without finalising, it kills the rest and gives their signal as the
/// exit code.
void abort_hydra(const Launch& launch, int exit_code) {
  if (launch.launcher != Launcher::hydra || !launch.pmi_socket) return;
  std::this_thread::sleep_for(kOutputGrace);
  dprintf(*launch.pmi_socket, "cmd=abort exitcode=%d\n", exit_code);
}

class Rank {
 public:
  Rank(const RankSetup& setup, const JobSpec& spec)
      : setup_(setup),
        launch_(setup.launch),
        settings_(setup.settings),
        spec_(spec),
        parent_(launch_.rank),
        recorder_(settings_, spec.printer, describe_run(setup, spec.command), launch_.rank == 0),
        session_(session_options(),
                 {[this](const std::string& message) { recorder_.notice(message); },
                  [this](const EarlyEnd& ending) { return conclude(ending); },
                  [this](int exit_code) { leave(exit_code); }}) {
    options_.makes_links = spec.makes_links;
    options_.rank = launch_.rank;
    options_.world_size = launch_.world_size;
  }

  int run() {
    try {
      if (!setup_.bad_input) recorder_.claim(session_.progress());
      join();
      Cluster cluster = start_backend();
      CaseRunner runner(session_, *device_, *backend_, capabilities_, [this](Measurement so_far) {
        recorder_.hold(std::move(so_far.result), std::move(so_far.findings));
      });
      Job job{settings_, session_, *device_, *backend_, runner, recorder_, std::move(cluster)};
      const CounterWatch counters(reports_for_host_);
      spec_.work(job);
      return parent_.hand_over(finish(job, counters));
    } catch (const std::exception& exception) {
      const RankError rank_error = rank_error_of(exception);
      if (rank_error.reason == Reason::bad_input) fail_everywhere(rank_error);
      session_.fail(rank_error);
    }
  }

 private:
  SessionOptions session_options() const {
    // With bad input there is only a message to pass on, which is not worth a long wait.
    constexpr Seconds kBadInputPatience{10};
    Timeouts timeouts = settings_.timeouts;
    if (setup_.bad_input) timeouts.start = std::min(timeouts.start, kBadInputPatience);
    return {launch_.rank,
            launch_.world_size,
            settings_.host_name,
            options_.interface,
            timeouts,
            spec_.start_without_absent && !capabilities_.joins_through_mpi,
            /*speaks_for_host=*/launch_.rank <= 1 || launch_.local_rank == 0};
  }

  /// A rank with bad input has nothing else to complain of, even if nobody came to hear it.
  int conclude(const EarlyEnd& ending) {
    const bool says_so =
        !ending.findings.empty() && ending.findings[0].kind == FindingKind::bad_input;
    if (!setup_.bad_input || says_so) return recorder_.conclude(ending);
    return recorder_.conclude({{{.kind = FindingKind::bad_input, .message = *setup_.bad_input}}});
  }

  /// For what every rank finds out by itself.
  [[noreturn]] void fail_everywhere(const RankError& rank_error) {
    const EarlyEnd ending{{make_finding(rank_error.reason, {{"error", rank_error.message}})}};
    if (session_.is_leader()) session_.fail_alone(ending);
    std::this_thread::sleep_for(kLeaderHeadStart);
    leave(static_cast<int>(exit_code_of(make_finding(rank_error.reason).kind)));
  }

  void join() {
    const std::optional<MpiServices> mpi = mpi_services();
    const bool spans = mpi && mpi_spans_ranks(launch_);
    if (mpi && !spans && capabilities_.joins_through_mpi) {
      fail_everywhere({Reason::wrong_launcher, describe_wrong_launcher(launch_)});
    }
    // MPI_Init waits for every rank and cannot say for which, so it is the last resort. Under
    // mpirun, a MASTER_ADDR may be left over from something else.
    const bool needed =
        !launch_.one_host() && (capabilities_.joins_through_mpi || !launch_.master_host);
    ShareText share;
    if (spans && needed) {
      share = [this, share = mpi->share](const std::string& text) { return share(options_, text); };
    }
    Rendezvous rendezvous;
    try {
      rendezvous = choose_rendezvous(launch_, settings_.rendezvous, share);
    } catch (const EnvironmentError& error) {
      fail_everywhere(setup_.bad_input ? RankError{Reason::bad_input, *setup_.bad_input}
                                       : rank_error_of(error));
    }
    try {
      session_.join(rendezvous);
    } catch (const LauncherMismatch& error) {
      fail_everywhere({Reason::wrong_launcher,
                       fmt::format("{}: {}", error.what(), describe_wrong_launcher(launch_))});
    }
  }

  RankFacts facts() const {
    const BackendChoice& choice = setup_.backend;
    std::optional<RankError> rank_error;
    if (const auto& problem = choice.availability.problem) {
      rank_error = {Reason::cannot_run, *problem};
    }
    if (setup_.bad_input) rank_error = {Reason::bad_input, *setup_.bad_input};
    return {settings_.host_name,
            rank_error,
            std::string(choice.entry->name),
            choice.reason,
            setup_.plan,
            choice.availability.versions,
            own_resources(),
            static_cast<int>(choice.availability.gpus.size())};
  }

  BackendFacts open_backend() {
    BackendFacts backend_facts;
    try {
      session_.progress().enter(Phase::starting_library);
      device_ = setup_.backend.entry->open_device(options_);
      backend_ = setup_.backend.entry->open(*device_, options_, session_);
      abortable_ = backend_.get();
      backend_facts.gpu = device_->gpu();
      backend_facts.gpu_alias = backend_->gpu_alias();
    } catch (const EnvironmentError& error) {
      backend_facts.error = rank_error_of(error);
    }
    session_.progress().enter(Phase::starting);
    if (reports_for_host_) backend_facts.host_facts = collect_host_facts();
    return backend_facts;
  }

  void end_on_errors(const Handshake& handshake) {
    recorder_.edit([&](Report& report) { report.ranks = handshake.roster(); });
    if (std::vector<Finding> errors = handshake.errors(); !errors.empty()) {
      session_.fail_alone({std::move(errors)});
    }
  }

  Cluster start_backend() {
    std::optional<Handshake> handshake;
    const auto hosts = session_.agree(facts(), [&](auto& all) {
      end_on_errors(handshake.emplace(std::move(all), settings_.virtual_hosts));
      return std::vector{handshake->host_of_rank(), handshake->real_host_of_rank()};
    });
    const auto ranks_before = [&](const std::vector<int>& host_of, int end) {
      return static_cast<int>(std::count(host_of.begin(), host_of.begin() + end,
                                         host_of[static_cast<std::size_t>(launch_.rank)]));
    };
    reports_for_host_ = ranks_before(hosts[0], launch_.rank) == 0;
    // Several pods on one host each number their own ranks, and see their own GPUs.
    options_.local_rank = launch_.local_rank.value_or(ranks_before(hosts[1], launch_.rank));
    options_.local_size = ranks_before(hosts[1], launch_.world_size);
    options_.address = session_.address();
    spans_hosts_ = std::ranges::max(hosts[1]) > 0;

    const std::uint64_t memory_bytes = session_.agree(open_backend(), [&](auto& all) {
      handshake.value().add_backend_facts(std::move(all));
      end_on_errors(*handshake);
      recorder_.edit([&](Report& report) {
        report.hosts = handshake->hosts();
        report.findings = handshake->warnings();
      });
      return handshake->memory_per_rank_bytes();
    });
    return {hosts[0], capabilities_, memory_bytes};
  }

  int finish(const Job& job, const CounterWatch& counters) {
    session_.progress().begin_call("the end of the run");
    session_.progress().enter(Phase::reporting);
    counters.check(job, capabilities_.prefers_rdma && spans_hosts_);
    recorder_.write();
    if (!session_.broadcast(job.skip_teardown)) {
      session_.progress().begin_call("teardown");
      session_.progress().enter(Phase::finishing);
      abortable_ = nullptr;
      backend_->finish();
      device_->close();
      if (const auto mpi = mpi_services()) mpi->finish();
    }
    session_.gather(true);
    session_.progress().enter(Phase::reporting);
    return session_.finish(recorder_.close());
  }

  /// The report is out by now. Aborting may hang, so it gets a deadline of its own.
  [[noreturn]] void leave(int exit_code) {
    parent_.hand_over(exit_code);
    Backend* const backend = abortable_.exchange(nullptr);
    if (backend != nullptr) {
      std::packaged_task<void()> abort([backend] { backend->abort(); });
      const std::future<void> aborted = abort.get_future();
      std::thread(std::move(abort)).detach();
      aborted.wait_for(kAbortPatience);
    }
    const bool leaves_mpi = backend != nullptr && capabilities_.joins_through_mpi;
    if (leaves_mpi || exit_code == static_cast<int>(ExitCode::hang)) {
      abort_hydra(launch_, exit_code);
    }
    _exit(exit_code);
  }

  const RankSetup& setup_;
  const Launch& launch_;
  const JobSettings& settings_;
  const JobSpec& spec_;
  const Capabilities& capabilities_ = setup_.backend.capabilities();
  BackendOptions options_ = settings_.backend_options;
  bool reports_for_host_ = false;
  bool spans_hosts_ = false;
  OwnMpirunRank parent_;
  Recorder recorder_;
  std::atomic<Backend*> abortable_ = nullptr;
  Session session_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<Backend> backend_;
};

}  // namespace

int run_rank(const RankSetup& setup, const JobSpec& spec) { return Rank(setup, spec).run(); }

}  // namespace collbench
