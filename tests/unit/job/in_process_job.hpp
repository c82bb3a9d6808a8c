#pragma once

#include <atomic>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "collectives/control/event_loop.hpp"
#include "collectives/job/rank.hpp"
#include "collectives/job/sweep.hpp"
#include "fake_backend.hpp"
#include "reporters/formats.hpp"
#include "reporters/json/json.hpp"
#include "support/scratch_folder.hpp"

namespace collbench {

/// Keeps what a rank writes and prints.
class RecordingSinks final : public FileSink, public StreamSink {
 public:
  void claim(const Report&) override { is_claimed = true; }
  void restore() override { is_claimed = false; }
  WriteErrors write(const Report& report) override { return keep(report); }
  WriteErrors write_early_end(const Report& report) override { return keep(report); }
  WriteErrors write_pipes(const Report&) override { return {}; }
  std::optional<Report> read_leader_report() override { return leader_report; }
  std::string encode(const Report& report) const override {
    return format_named("json").render(report);
  }
  Report decode(const std::string& text) const override { return parse_json_reports(text).at(0); }

  void open(const Report&) override {}
  void update(const Report& report) override {
    if (on_update) on_update(report);
  }
  void repeat_row(const Report&, std::size_t) override {}
  void finish(const Report&, bool) override {}
  void show(const std::string&) override {}
  void notice(const std::string&) override {}
  void tell_errors(std::span<const Finding> findings) override {
    const std::lock_guard lock(mutex_);
    told.insert(told.end(), findings.begin(), findings.end());
  }

  std::function<void(const Report&)> on_update;
  std::optional<Report> leader_report;
  std::atomic<bool> is_claimed = false;
  std::optional<Report> written;
  std::vector<Finding> told;

 private:
  WriteErrors keep(const Report& report) {
    const std::lock_guard lock(mutex_);
    written = report;
    return {};
  }

  std::mutex mutex_;
};

/// Thrown on a rank's thread, it ends that rank with no message, as a crash would.
struct Crash {};

/// A job whose ranks are threads, with their real sessions on loopback and a fake backend.
class InProcessJob {
 public:
  struct Rank {
    RankSetup setup;
    FakeLibrary library;
    RecordingSinks sinks;
    std::promise<void> exit;
    std::shared_future<void> exited = exit.get_future();  // after an early end
  };

  static constexpr int kCrashed = -1;

  explicit InProcessJob(int world_size) {
    for (int rank = 0; rank < world_size; ++rank) {
      ranks.emplace_back().setup = {
          .command = "run",
          .launch = {.launcher = Launcher::variables,
                     .rank = rank,
                     .world_size = world_size,
                     .hosts = 1},
          .settings = {.rendezvous = RendezvousChoice{folder_.path() / "address"},
                       .host_name = "host" + std::to_string(rank),
                       .timeouts = {Seconds(30), Seconds(30)}},
          .backend = {.entry = &kFakeBackend, .availability = {.versions = {{"fake", "1"}}}}};
    }
  }

  /// Returns the ranks' exit codes.
  std::vector<int> run() {
    block_stop_signals();  // so that the sessions get them
    std::vector<int> codes(ranks.size(), kCrashed);
    std::vector<std::jthread> threads;
    threads.reserve(ranks.size());
    for (std::size_t index = 0; index < ranks.size(); ++index) {
      threads.emplace_back([&, index] { codes[index] = run_one(ranks[index]); });
    }
    threads.clear();
    return codes;
  }

  const Report& report(std::size_t rank = 0) const { return ranks[rank].sinks.written.value(); }

  std::deque<Rank> ranks;
  RunSettings settings{.collectives = {&row_named(all_collectives(), "collective", "all_reduce")},
                       .ops = {ReduceOp::sum},
                       .types = {DataType::float32},
                       .sizes = {{kKiB}, {2 * kKiB}, {4 * kKiB}},
                       .layouts = {{}},
                       .placements = {false},
                       .roots = {0},
                       .method = {.iterations = 10, .warmup = 1}};

 private:
  int run_one(Rank& rank) const {
    FakeLibrary::current() = &rank.library;
    try {
      return run_rank(rank.setup, {rank.sinks, rank.sinks, [&](int) { rank.exit.set_value(); }},
                      [&](Job& job) {
                        const Plan plan = make_plan(settings, job.cluster);
                        job.edit_report([&](Report& report) { report.layouts = plan.layouts; });
                        job.open_report();
                        measure_plan(job, plan, {});
                      });
    } catch (const Crash&) {
      return kCrashed;
    }
  }

  ScratchFolder folder_;
};

}  // namespace collbench
