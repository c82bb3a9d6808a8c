#include "tool/job/job.hpp"

#include <thread>

#include "collectives/control/event_loop.hpp"
#include "collectives/core/append.hpp"
#include "collectives/core/files.hpp"
#include "tool/io/terminal.hpp"
#include "tool/job/own_ranks.hpp"
#include "tool/job/rank.hpp"
#include "tool/job/startup_timeout.hpp"
#include "tool/options/config.hpp"

namespace collbench {
namespace {

/// With no other rank to ask: the ranks are taken to be spread evenly over the hosts.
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

/// So that an earlier run's report does not stand for one that never had ranks.
void report_failed_start(const Outputs& outputs, const JobSpec& spec, const Error& error) {
  Report report{.run = {.command = std::string(spec.command), .started_at = now_utc()}};
  const bool hung = error.code() == ExitCode::hang;
  report.findings.push_back(
      {.kind = hung ? FindingKind::hang : FindingKind::environment, .message = error.what()});
  set_status(report);
  try {
    deliver({outputs.files}, {&report, 1});
  } catch (const EnvironmentError& unwritten) {
    tell(unwritten.what());
  }
}

template <class Step>
auto reporting_failure(const Outputs& outputs, const JobSpec& spec, const Step& step) {
  try {
    return step();
  } catch (const EnvironmentError& error) {
    report_failed_start(outputs, spec, error);
    throw;
  }
}

/// Files can differ from host to host, so when there are other ranks a fault is told to rank 0,
/// which says it once and names the hosts that have it.
RankSetup read_rank_setup(const Arguments& flags, const JobSpec& spec, const Launch& launch) {
  RankSetup setup{launch, flags, parse_job_settings(flags)};
  try {
    setup.arguments = with_config_and_preset(flags, spec.options);
    setup.arguments.fall_back_on(spec.defaults);
    setup.settings = parse_job_settings(setup.arguments);
    setup.plan = spec.configure(setup.arguments, setup.settings, launch);
    setup.plan.merge(shared_settings_of(setup.arguments));
    if (launch.rank == 0 && !setup.arguments.toggle("dry-run")) {
      std::vector<std::string> inputs = setup.arguments.values("config");
      append(inputs, setup.arguments.values("model"));
      require_writable(setup.settings.outputs, inputs);
    }
  } catch (const UsageError& error) {
    if (launch.world_size == 1 || flags.toggle("dry-run")) throw;
    setup.bad_input = error.what();
  }
  block_stop_signals();
  run_with_timeout(
      fmt::format("the drivers and libraries of {}", setup.settings.host_name),
      setup.settings.timeouts, [&] { setup.backend = choose_backend(setup.settings, launch); },
      [&](const Error& error) {
        if (launch.rank == 0) report_failed_start(setup.settings.outputs, spec, error);
      });
  return setup;
}

}  // namespace

int run_job(const Arguments& flags, const JobSpec& spec) {
  const RankSetup setup =
      read_rank_setup(flags, spec, reporting_failure(parse_outputs(flags), spec, [] {
                        return detect_launch(environment_variable);
                      }));
  const Launch& launch = setup.launch;
  const JobSettings& settings = setup.settings;
  const BackendChoice& backend = setup.backend;
  const int local_ranks = ranks_to_start(settings, launch, backend);
  if (spec.preview && !setup.bad_input &&
      spec.preview(settings, expected_cluster(settings, launch, local_ranks, backend),
                   backend.entry->name)) {
    return 0;
  }
  // With no launcher, one rank is enough to report a back end that cannot run.
  if (local_ranks == 1 || (backend.availability.problem && launch.launcher == Launcher::none)) {
    return run_rank(setup, spec);
  }
  return reporting_failure(settings.outputs, spec,
                           [&] { return start_own_ranks(local_ranks, launch, backend); });
}

int fail_once(const Error& error) {
  int rank = 0;
  try {
    rank = detect_launch(environment_variable).rank;
  } catch (const EnvironmentError&) {
    rank = 0;  // with no rank to go by, every process speaks
  }
  if (rank == 0) {
    tell(error.what());
  } else {
    std::this_thread::sleep_for(kLeaderHeadStart);
  }
  return static_cast<int>(error.code());
}

}  // namespace collbench
