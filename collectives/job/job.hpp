#pragma once

#include "collectives/job/live_report.hpp"
#include "collectives/measure/case_runner.hpp"
#include "collectives/workloads/plan/plan.hpp"

namespace collbench {

/// One rank of a job whose ranks have all joined, agree on their settings and have their backend
/// open. The report already holds the ranks, the hosts and the warnings about them.
struct Job {
  const JobSettings& settings;
  Session& session;
  Device& device;
  Backend& backend;
  CaseRunner& runner;
  Cluster cluster;
  LiveReport* report;  // null on all ranks but 0, where the calls below do nothing
  /// Set on rank 0 to leave out the library's orderly end on every rank, as after a dead link.
  bool skip_teardown = false;

  void open_report() const {
    if (report != nullptr) report->open();
  }

  void edit_report(const ReportBuilder::Change& change) const {
    if (report != nullptr) report->edit(change);
  }

  /// So that the standby rank can finish it, even with no shared file system.
  void copy_report_to_standby() const {
    if (report != nullptr) report->copy_to_standby();
  }
  void show(const std::string& activity, std::optional<Result> running = std::nullopt) const {
    if (report != nullptr) report->show(activity, std::move(running));
  }
};

}  // namespace collbench
