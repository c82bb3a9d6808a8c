#include "collectives/job/rank.hpp"

#include <atomic>
#include <system_error>

#include "collectives/control/event_loop.hpp"
#include "collectives/core/append.hpp"
#include "collectives/core/version.hpp"
#include "collectives/core/worker_thread.hpp"
#include "collectives/inventory/facts.hpp"
#include "collectives/inventory/hardware_checks.hpp"
#include "collectives/inventory/limits.hpp"
#include "collectives/inventory/part_counts.hpp"
#include "collectives/inventory/variables.hpp"
#include "collectives/job/counter_watch.hpp"
#include "collectives/job/handshake.hpp"
#include "collectives/job/hardware_report.hpp"
#include "collectives/job/idle_backend.hpp"
#include "collectives/job/meeting.hpp"
#include "collectives/job/shutdown_driver.hpp"
#include "collectives/job/survivor_report.hpp"
#include "collectives/job/transport_report.hpp"
#include "collectives/launch/own_mpirun.hpp"
#include "collectives/results/drain.hpp"
#include "collectives/results/finding_wording.hpp"

namespace collbench {

namespace {

RunInfo describe_run(const RankSetup& setup) {
  return {.tool_version = std::string(version()),
          .command = setup.command,
          .backend = std::string(setup.backend.entry->name),
          .backend_reason = setup.backend.reason,
          .launcher = std::string(name_in(kLaunchers, setup.launch.launcher)),
          .world_size = setup.launch.world_size,
          .started_at = now_utc(),
          .labels = setup.settings.labels,
          .settings = setup.reported_settings,
          .libraries = setup.backend.availability.versions,
          .variables = collective_variables()};
}

int exit_code_after(const EarlyEnd& end) {
  return static_cast<int>(exit_code_of(end.findings.front().kind));
}

bool is_bad_input(const EarlyEnd& end) {
  return std::ranges::count(end.findings, FindingKind::bad_input, &Finding::kind) > 0;
}

SessionOptions session_options(const RankSetup& setup) {
  const Launch& launch = setup.launch;
  Timeouts timeouts = setup.settings.timeouts;
  if (setup.bad_input) timeouts.start = std::min(timeouts.start, timings::kJoinWithBadInput);
  return {.rank = launch.rank,
          .world_size = launch.world_size,
          .host = setup.settings.host_name,
          .interface = setup.settings.backend_options.interface,
          .timeouts = timeouts,
          .start_without_absent =
              setup.start_without_absent && !setup.backend.capabilities().joins_through_mpi,
          .speaks_for_host = launch.rank <= 1 || launch.local_rank == 0,
          .absent_ranks = launch.placement ? launch.placement->absent_ranks : 0};
}

class Rank {
 public:
  Rank(const RankSetup& setup, const RankOutputs& outputs, const OwnMpirunRank& parent)
      : setup_(setup),
        outputs_(outputs),
        parent_(parent),
        shutdown_(
            session_options(setup), launch_.has_hydra_socket(),
            {.write_report = [this](const EarlyEnd& end,
                                    const std::string& copy) { return write_early_end(end, copy); },
             .print_report = [this] { return print_early_end(); },
             .stop_backend = [this](int exit_code) { stop_backend(exit_code); },
             .exit = [this](int exit_code) { exit(exit_code); }},
            [this](const std::string& message) { notice(message); }) {
    options_.rank = launch_.rank;
    options_.world_size = launch_.world_size;
    if (session_.is_leader()) {
      report_.emplace(run_, outputs.files, outputs.streams, session_);
    }
    session_.start();
  }

  int run(const std::function<void(Job&)>& work) {
    try {
      return parent_.hand_over(run_to_the_end(work));
    } catch (const KnownFailure& failure) {
      return fail(failure);
    } catch (const std::exception& exception) {
      const RankError error = rank_error_of(exception);
      // Every rank has the same bad input. Those that can tell rank 0 then wait for it.
      const bool is_known =
          error.reason == Reason::bad_input && (session_.is_leader() || !has_joined_);
      return is_known ? fail(known_failure(error)) : shutdown_.report_error(error);
    }
  }

  /// After `run`, in a process that turned out to be a parent: what it has to start.
  const std::optional<OwnRanks>& own_ranks() const { return own_ranks_; }

 private:
  int run_to_the_end(const std::function<void(Job&)>& work) {
    claim_files();
    Meeting meeting(setup_, session_);
    meeting.join(options_);
    has_joined_ = true;
    if (auto own_ranks = meeting.agree_on_own_ranks()) return leave_to(std::move(*own_ranks));
    gather_low_limits();
    Cluster cluster = shake_hands();
    CaseRunner runner(session_, *device_, *backend_, capabilities_, [this](Measurement so_far) {
      report_->builder().set_wrong_case(std::move(so_far.result), std::move(so_far.findings));
    });
    Job job{settings_,
            session_,
            *device_,
            *backend_,
            runner,
            std::move(cluster),
            report_ ? &*report_ : nullptr};
    const CounterWatch counters(reports_for_host_);
    HardwareReport hardware(job, reports_for_host_);
    work(job);
    return finish(job, counters, hardware);
  }

  int fail(const KnownFailure& failure) {
    return shutdown_.fail(failure.end, exit_code_after(failure.end));
  }

  /// A failure is reported in the handshake, or else the other ranks would wait for this one.
  void claim_files() {
    try {
      if (report_ && !setup_.bad_input) report_->claim_files();
    } catch (const WriteError& error) {
      claim_error_ = rank_error_of(error);
    }
  }

  /// Ends the parents' session, and leaves its port to their ranks.
  int leave_to(OwnRanks own_ranks) {
    session_.gather(true);
    if (const int exit_code = shutdown_.finish(0); exit_code != 0) return exit_code;
    own_ranks_ = std::move(own_ranks);
    return 0;
  }

  std::vector<LowLimit> own_low_limits() const {
    return low_limits({.world_size = launch_.world_size,
                       .uses_shared_memory = capabilities_.joins_through_mpi,
                       .connects_gpus = capabilities_.uses_gpus && launch_.world_size > 1,
                       .may_use_rdma = capabilities_.prefers_rdma && !launch_.one_host()});
  }

  void gather_low_limits() {
    const auto all = session_.gather(own_low_limits());
    if (!report_) return;
    report_->edit([&](Report& report) {
      for (int rank = 0; const auto& limits : all) {
        note_low_limits(report, limits.value_or(std::vector<LowLimit>()), rank++);
      }
      // Now, as the job may not last until its findings are printed.
      for (const Finding& finding : report.findings) {
        if (finding.severity == Severity::warning) notice("warning: " + message_of(finding));
      }
    });
  }

  RankFacts facts() const {
    const BackendChoice& choice = setup_.backend;
    const std::vector<Gpu>& gpus = choice.availability.gpus;
    std::optional<RankError> rank_error = claim_error_;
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
            static_cast<int>(gpus.size()),
            gpus.empty() ? "" : gpus.front().name,
            choice.availability.allocation,
            launch_.node_name,
            !std::ranges::all_of(own_low_limits(), &LowLimit::is_advised)};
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

  void end_on_errors(Handshake& handshake) {
    if (session_options(setup_).start_without_absent) handshake.leave_out_broken_hosts();
    report_->edit([&](Report& report) {
      report.ranks = handshake.roster();
      report.run.node_names = handshake.node_names();
    });
    if (std::vector<Finding> errors = handshake.errors(); !errors.empty()) {
      throw KnownFailure{{std::move(errors)}};
    }
  }

  Cluster shake_hands() {
    std::optional<Handshake> handshake;
    const auto hosts = session_.agree(facts(), [&](auto& all) {
      end_on_errors(handshake.emplace(std::move(all), settings_.virtual_hosts,
                                      capabilities_.library_to_match));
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

    const bool takes_part = hosts[0][static_cast<std::size_t>(launch_.rank)] >= 0;
    const std::uint64_t memory_bytes =
        session_.agree(takes_part ? open_backend() : BackendFacts(), [&](auto& all) {
          handshake.value().add_backend_facts(std::move(all));
          end_on_errors(*handshake);
          report_->edit([&](Report& report) {
            report.hosts = handshake->hosts();
            append(report.findings,
                   handshake->warnings(/*backend_is_named=*/settings_.backend != nullptr));
            if (const auto& gpus = settings_.expected_gpus) {
              expect_gpus(report, *gpus, handshake->gpu_counts());
            }
          });
          return handshake->memory_per_rank_bytes();
        });
    if (!backend_) {
      device_ = std::make_unique<CpuDevice>();
      backend_ = std::make_unique<IdleBackend>(*device_, launch_.rank);
    }
    // A host whose backend did not open has been left out since.
    const auto last = session_.broadcast(
        handshake ? std::vector{handshake->host_of_rank(), handshake->absent_ranks()} : hosts);
    return {last[0], capabilities_, memory_bytes, last[1]};
  }

  void assign_blame(Report& report) const {
    blame_low_limits(report, own_low_limits(), launch_.rank);
    name_hosts(report);
    add_likely_causes(report);
    drain_faulty_hardware(report);
  }

  int finish(const Job& job, const CounterWatch& counters, HardwareReport& hardware) {
    session_.progress().begin_call("the end of the run");
    session_.progress().enter(Phase::reporting);
    counters.check(job);
    report_transports(job, capabilities_.prefers_rdma && spans_hosts_);
    hardware.finish();
    job.edit_report([this](Report& report) {
      if (setup_.judge) setup_.judge(report);
      assign_blame(report);
    });
    if (report_) report_->write(settings_);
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
    return shutdown_.finish(report_ ? report_->close() : 0);
  }

  // The steps of an early end, on other threads.

  int write_early_end(EarlyEnd end, const std::string& leader_report) {
    // A rank with bad input reports that, even if the job failed in another way first.
    if (setup_.bad_input && !is_bad_input(end)) {
      end = known_failure({Reason::bad_input, *setup_.bad_input}).end;
    }
    has_bad_input_ = is_bad_input(end);
    if (has_bad_input_) {
      tell_errors(end.findings);
      outputs_.files.restore();
      return static_cast<int>(ExitCode::usage);
    }
    const auto sum_up = [this](Report& report) {
      if (setup_.sum_up) setup_.sum_up(report);
      // What the first reading showed, unless the last one has been judged.
      if (std::ranges::none_of(report.findings, is_about_hardware)) {
        append(report.findings, check_hardware(report));
      }
      assign_blame(report);
    };
    if (report_) {
      tell_errors(report_->end_early(end, sum_up));
      return report_->write_early_end();
    }
    // A rank that was refused, got a signal or could not start leaves the job's files alone.
    if (exit_code_after(end) != static_cast<int>(ExitCode::hang)) {
      Report own;
      add_findings(own, end);
      conclude_early(own, end, sum_up);
      tell_errors(own.findings);
      return own.exit_code;
    }
    survivor_report_.emplace(run_, end, leader_report, sum_up, outputs_.files);
    tell_errors(survivor_report_->errors());
    for (const std::string& error : survivor_report_->write_files()) notice(error);
    return survivor_report_->exit_code();
  }

  // Neither a blocked standard error nor a file system that hangs may hold up the other.
  void tell_errors(std::vector<Finding> findings) {
    messages_.run(
        [this, findings = std::move(findings)] { outputs_.streams.tell_errors(findings); });
  }
  void notice(const std::string& message) {
    messages_.run([this, message] { outputs_.streams.notice(message); });
  }

  std::optional<int> print_early_end() {
    const bool has_report = report_ && !has_bad_input_;
    if (has_report) report_->write_early_pipes();
    if (survivor_report_) survivor_report_->write_pipes();
    messages_.run([] {}).wait();
    return has_report ? std::optional(report_->print_early_end()) : std::nullopt;
  }

  void stop_backend(int exit_code) {
    parent_.hand_over(exit_code);
    Backend* const backend = abortable_.exchange(nullptr);
    if (backend == nullptr) return;
    leaves_mpi_ = capabilities_.joins_through_mpi;
    backend->abort();
  }

  void exit(int exit_code) {
    if (leaves_mpi_ || exit_code == static_cast<int>(ExitCode::hang)) {
      abort_hydra(launch_, exit_code);
    }
    outputs_.exit(exit_code);
  }

  const RankSetup& setup_;
  const RankOutputs& outputs_;
  const OwnMpirunRank& parent_;
  const Launch& launch_ = setup_.launch;
  const JobSettings& settings_ = setup_.settings;
  const Capabilities& capabilities_ = setup_.backend.capabilities();
  const RunInfo run_ = describe_run(setup_);
  BackendOptions options_ = settings_.backend_options;
  bool reports_for_host_ = false;
  bool spans_hosts_ = false;
  bool has_joined_ = false;
  std::optional<OwnRanks> own_ranks_;
  std::optional<RankError> claim_error_;
  std::optional<LiveReport> report_;  // on rank 0
  std::unique_ptr<Device> device_;
  std::unique_ptr<Backend> backend_;

  std::atomic<Backend*> abortable_ = nullptr;
  std::atomic<bool> leaves_mpi_ = false;
  bool has_bad_input_ = false;
  std::optional<SurvivorReport> survivor_report_;
  WorkerThread messages_;  // standard error may block

  ShutdownDriver shutdown_;  // last, as its threads use the rest
  Session& session_ = shutdown_.session();
};

}  // namespace

RankError rank_error_of(const std::exception& exception) {
  const auto* const error = dynamic_cast<const Error*>(&exception);
  if (dynamic_cast<const std::bad_alloc*>(&exception) != nullptr) {
    return {Reason::cannot_run, "the host ran out of memory. Use smaller sizes or fewer ranks."};
  }
  if (const auto* const system = dynamic_cast<const std::system_error*>(&exception)) {
    return {
        Reason::cannot_run,
        fmt::format("the system refused a request: {}. Check the limits that `ulimit -a` shows.",
                    system->what())};
  }
  const Reason reason = error == nullptr                               ? Reason::bug
                        : dynamic_cast<const LauncherMismatch*>(error) ? Reason::wrong_launcher
                        : dynamic_cast<const WriteError*>(error)       ? Reason::cannot_write
                        : dynamic_cast<const LimitReached*>(error)     ? Reason::limit_reached
                        : error->code() == ExitCode::usage             ? Reason::bad_input
                        : error->code() == ExitCode::hang              ? Reason::call_failed
                                                                       : Reason::cannot_run;
  return {reason, exception.what()};
}

int run_rank(const RankSetup& setup, const RankOutputs& outputs,
             const std::function<void(Job&)>& work) {
  block_stop_signals();  // before any thread starts
  const OwnMpirunRank parent(setup.launch.rank);
  int exit_code = 0;
  std::optional<OwnRanks> own_ranks;
  try {
    Rank rank(setup, outputs, parent);
    exit_code = rank.run(work);
    own_ranks = rank.own_ranks();
  } catch (const std::exception& exception) {
    parent.hand_over(exit_code_after(known_failure(rank_error_of(exception)).end));
    throw;
  }
  return own_ranks ? outputs.start_ranks(std::move(*own_ranks)) : exit_code;
}

}  // namespace collbench
