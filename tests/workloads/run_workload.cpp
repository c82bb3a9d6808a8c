// Measures a workload of several steps on four ranks, with the flags and outputs of any job.

#include "collectives/core/append.hpp"
#include "tool/commands/job_command.hpp"
#include "tool/options/command_line.hpp"
#include "tool/options/job_options.hpp"

namespace collbench {

namespace {

// The two groups share ranks 1 and 2.
enum LayoutIndex : std::uint8_t { kLeft, kRight, kEnds, kStalled };

Case case_of(std::string_view name, std::uint64_t bytes) {
  const Collective* collective = &step_named(name);
  Case what{.collective = collective, .bytes = bytes};
  if (collective->takes(kType)) what.type = DataType::float32;
  if (collective->takes(kOp)) what.op = ReduceOp::mean;
  if (!collective->strategies.empty()) what.strategy = collective->strategies.front();
  if (collective->takes(kOneWay)) what.receiver = 1;
  return what;
}

PlannedCase all_reduce(LayoutIndex layout) {
  PlannedCase planned{case_of("all_reduce", layout == kLeft ? 4 * kKiB : 8 * kKiB), layout, layout};
  planned.what.op = ReduceOp::sum;
  return planned;
}

/// Rank 0 joins the left all_reduce only when rank 3 has finished the right one, which ranks 1 and
/// 2 issue second. So this ends only if the two run at the same time.
std::vector<PlannedCase> interlocked() {
  return {{case_of("receive", kKiB), kEnds, kLeft},
          all_reduce(kLeft),
          all_reduce(kRight),
          {case_of("send", kKiB), kEnds, kRight}};
}

std::vector<PlannedCase> every_kind() {
  std::vector<PlannedCase> cases{{case_of("compute", 0), kLeft, 0},
                                 {case_of("send_recv_pairs", kKiB), kLeft, 0},
                                 {case_of("copy", kKiB), kRight, 1},
                                 {case_of("send", kMiB), kLeft, 0},
                                 {case_of("receive", kMiB), kLeft, 1}};
  for (const Collective& collective : all_collectives()) {
    if (collective.family == Family::training) continue;
    // Each communicator is used on both queues.
    for (const LayoutIndex layout : {kLeft, kRight}) {
      cases.push_back(
          {case_of(collective.name, 12 * kKiB), layout, (cases.size() / 2 + layout) % 2});
    }
  }
  return cases;
}

Workload workload_for(const Arguments& arguments) {
  const std::string name = arguments.operands.at(0);
  const auto stalled = arguments.whole_number("stall-rank", 0, 3);
  std::vector<PlannedCase> cases;
  if (stalled) {
    cases = {
        {case_of("compute", 0), kStalled, arguments.whole_number("stall-queue", 0, 1).value_or(0)}};
  }
  append(cases, name.starts_with("interlocked") ? interlocked()
                : name == "every_kind"          ? every_kind()
                                       : std::vector{all_reduce(kLeft), all_reduce(kRight)});
  for (PlannedCase& one : cases) one.queue = arguments.toggle("one-queue") ? 0 : one.queue;
  Workload workload = each_once(name,
                                {{"left", {{0, 1, 2}}},
                                 {"right", {{1, 2, 3}}},
                                 {"ends", {{3, 0}}},
                                 {"stalled", {{int(stalled.value_or(0))}}}},
                                cases);
  if (stalled) workload.steps.front().delay = std::chrono::hours(1);
  // The right all_reduce waits for the other queue, and so the interlock cannot end.
  if (name == "interlocked_in_order") workload.steps[2].waits_for = {kLeft};
  return workload;
}

int measure(const Arguments& arguments) {
  const Workload workload = workload_for(arguments);
  JobSpec spec{.command = "run", .configure = [](auto&&...) { return Properties(); }};
  spec.work = [&](Job& job) {
    job.open_report();
    for (const Layout& layout : workload.layouts) job.runner.connect(layout);
    auto measured = job.runner.measure(workload, {.iterations = 3, .warmup = 1});
    job.edit_report([&](Report& report) {
      for (Measurement& step : measured.value().cases) {
        report.results.push_back(std::move(step.result));
        append(report.findings, std::move(step.findings));
      }
    });
  };
  return run_job(arguments, spec);
}

}  // namespace

}  // namespace collbench

int main(int argc, char** argv) try {
  using namespace collbench;
  std::vector<Option> options{{"stall-rank"}, {"stall-queue"}, {"one-queue", Option::Kind::toggle}};
  append(options, job_options());
  const std::vector<Command> commands{
      {.name = "measure", .operands = "WORKLOAD", .options = options}};
  return measure(parse_command_line(commands, {argv + 1, argv + argc}).arguments);
} catch (const std::exception& error) {
  collbench::tell(error.what());
  return 1;
}
