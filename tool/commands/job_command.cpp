#include "tool/commands/job_command.hpp"

#include <unistd.h>

#include <thread>

#include "collectives/control/event_loop.hpp"
#include "collectives/control/network.hpp"
#include "collectives/core/append.hpp"
#include "collectives/core/files.hpp"
#include "collectives/inventory/limits.hpp"
#include "collectives/inventory/variables.hpp"
#include "collectives/job/rank.hpp"
#include "collectives/job/startup_timeout.hpp"
#include "collectives/job/survivor_report.hpp"
#include "collectives/launch/own_mpirun.hpp"
#include "tool/io/output_file_sink.hpp"
#include "tool/options/config.hpp"
#include "tool/options/job_options.hpp"

namespace collbench {

namespace {

/// Before the ranks have joined, they are assumed to be spread evenly over the hosts.
Cluster expected_cluster(const JobSettings& settings, const Launch& launch, int local_ranks,
                         const BackendChoice& backend) {
  const int world_size = launch.world_size * local_ranks;
  const int hosts = settings.virtual_hosts.value_or(std::max(launch.hosts, 1));
  if (settings.virtual_hosts) require_equal_hosts(hosts, world_size);
  Cluster cluster{.backend = backend.capabilities()};
  for (std::int64_t rank = 0; rank < world_size; ++rank) {
    cluster.host_of_rank.push_back(static_cast<int>(rank * hosts / world_size));
  }
  return cluster;
}

/// Writes the output files while the job has no rank to do that: before its ranks start, and
/// after it has lost them all. Only the process of rank 0 writes.
class StartReporter {
 public:
  StartReporter(const JobSpec& spec, const Outputs& outputs) : spec_(spec), files_(outputs) {}

  void expect(const Outputs& outputs, int rank) {
    files_.emplace(outputs);
    rank_ = rank;
  }
  void expect(JobSize size) { size_ = size; }
  OutputFileSink& files() { return *files_; }

  void claim() {
    try {
      if (rank_ == 0) files_->claim({.run = run_});
    } catch (const WriteError&) {
      return;  // rank 0 tries again, and tells the other ranks
    }
  }

  /// Returns the exit code.
  int report(const EarlyEnd& end) {
    const auto sum_up = [&](Report& report) {
      if (spec_.sum_up) spec_.sum_up(report);
      blame_low_limits(report, low_limits(size_), rank_);
    };
    if (rank_ != 0) files_.emplace(Outputs());
    SurvivorReport report(run_, end, "", sum_up, *files_);
    tell_errors({.findings = report.errors()});
    for (const std::string& error : report.write_files()) tell(error);
    for (const std::string& error : report.write_pipes()) tell(error);
    return report.exit_code();
  }

 private:
  const JobSpec& spec_;
  const RunInfo run_{.command = std::string(spec_.command), .started_at = now_utc()};
  std::optional<OutputFileSink> files_;
  int rank_ = 0;
  JobSize size_;
};

struct Settings {
  RankSetup rank;
  Outputs outputs;
  bool quiet = false;
  bool is_dry_run = false;
};

/// Files can differ from host to host, so when there are other ranks an error is told to rank 0,
/// which says it once and names the hosts that have it.
Settings read_settings(const Arguments& flags, const JobSpec& spec, const Launch& launch) {
  Settings settings{{.command = std::string(spec.command),
                     .launch = launch,
                     .start_without_absent = spec.start_without_absent,
                     .sum_up = spec.sum_up,
                     .judge = spec.judge}};
  RankSetup& setup = settings.rank;
  const auto take = [&](const Arguments& arguments) {
    setup.settings = parse_job_settings(arguments);
    BackendOptions& options = setup.settings.backend_options;
    options.makes_links = spec.makes_links;
    // A library reads this choice once, so it would also slow a collective that has a target.
    options.avoids_nvlink_between_hosts = spec.makes_links && setup.settings.expectations.empty();
    options.tunes = spec.tunes;
    options.variables = collective_variables();
    setup.reported_settings = settings_of(arguments);
    settings.outputs = parse_outputs(arguments);
    settings.quiet = arguments.toggle("quiet");
    settings.is_dry_run = arguments.toggle("dry-run");
  };
  take(flags);
  try {
    Arguments arguments = with_config_and_preset(flags, spec.options);
    arguments.fall_back_on(spec.defaults);
    take(arguments);
    setup.plan = spec.configure(arguments, setup.settings, launch);
    setup.plan.merge(shared_settings_of(arguments));
    if (launch.rank == 0 && !settings.is_dry_run) {
      std::vector<std::string> inputs = arguments.values("config");
      append(inputs, arguments.values("model"));
      require_writable(settings.outputs, inputs);
    }
  } catch (const UsageError& error) {
    if (launch.world_size == 1 || flags.toggle("dry-run")) throw;
    setup.bad_input = error.what();
  }
  return settings;
}

void choose_backend_or_exit(Settings& settings, StartReporter& reporter) {
  RankSetup& setup = settings.rank;
  block_stop_signals();
  const std::optional<EarlyEnd> end =
      ask_drivers([&] { setup.backend = choose_backend(setup.settings, setup.launch); },
                  setup.launch.rank, setup.settings.host_name, setup.settings.timeouts, tell);
  if (end) _exit(reporter.report(*end));
}

int be_rank(const Settings& settings, const JobSpec& spec, OutputFileSink& files,
            const std::function<int(OwnRanks)>& start_ranks) {
  ConsoleSink streams(settings.outputs, spec.printer, settings.quiet);
  return run_rank(settings.rank, {files, streams, _exit, start_ranks}, spec.work);
}

int start_job(const Arguments& flags, const JobSpec& spec, StartReporter& reporter) {
  const Launch launch = detect_launch(environment_variable);
  reporter.expect({launch.world_size});
  reporter.expect(flags.toggle("dry-run") ? Outputs() : parse_outputs(flags), launch.rank);
  Settings settings = read_settings(flags, spec, launch);
  reporter.expect(settings.is_dry_run ? Outputs() : settings.outputs, launch.rank);
  if (!settings.rank.bad_input) reporter.claim();
  choose_backend_or_exit(settings, reporter);
  const RankSetup& setup = settings.rank;
  const BackendChoice& backend = setup.backend;

  const int local_ranks = ranks_to_start(setup.settings.counts, launch,
                                         static_cast<int>(backend.availability.gpus.size()));
  if (spec.preview && !setup.bad_input &&
      spec.preview(setup.settings, expected_cluster(setup.settings, launch, local_ranks, backend),
                   backend.entry->name)) {
    return 0;
  }
  const bool has_launcher = launch.launcher != Launcher::none;
  settings.rank.ranks_to_start = local_ranks;
  const auto start_ranks = [&](OwnRanks own) {
    const int world_size = own.placement ? own.placement->world_size : own.count;
    reporter.expect({world_size, own.mpi.has_value()});
    own.tell = tell;
    return start_own_ranks(own, launch);
  };
  // Several parents meet first. With no launcher, one rank is enough to report a backend that
  // cannot run.
  if (local_ranks == 1 || launch.world_size > 1 ||
      (backend.availability.problem && !has_launcher)) {
    return be_rank(settings, spec, reporter.files(), start_ranks);
  }
  const bool needs_mpirun = backend.capabilities().joins_through_mpi && !has_launcher;
  return start_ranks({local_ranks, needs_mpirun ? mpi_services() : std::nullopt,
                      backend.as_variable(), setup.settings.timeouts});
}

}  // namespace

int run_job(const Arguments& flags, const JobSpec& spec) {
  hide_death_from_hydra();
  raise_open_file_limit();
  StartReporter reporter(spec, parse_outputs(flags));
  try {
    const int exit_code = start_job(flags, spec, reporter);
    if (exit_code == static_cast<int>(ExitCode::usage)) reporter.files().restore();
    return exit_code;
  } catch (const UsageError&) {
    reporter.files().restore();
    throw;
  } catch (const std::exception& exception) {
    const RankError error = rank_error_of(exception);
    return reporter.report({{make_finding(error.reason, {{"error", error.message}})}});
  }
}

int fail_once(const Error& error) {
  int rank = 0;
  try {
    rank = detect_launch(environment_variable).rank;
  } catch (const EnvironmentError&) {
    rank = 0;  // with no rank to go by, every process prints it
  }
  if (rank == 0) {
    tell(error.what());
  } else {
    std::this_thread::sleep_for(timings::kLeaderReport);
  }
  return static_cast<int>(error.code());
}

}  // namespace collbench
