#pragma once

#include <functional>
#include <vector>

#include "collectives/job/job.hpp"
#include "tool/io/console_sink.hpp"
#include "tool/options/command.hpp"

namespace collbench {

/// A command that runs on ranks.
struct JobSpec {
  std::string_view command;
  std::vector<Option> options;  // the keys that its config file may have
  Arguments defaults;
  /// Go on after --start-timeout with the ranks that have joined, if the backend can.
  bool start_without_absent = false;
  bool makes_links = false;
  bool tunes = false;
  Printer printer;

  /// Reads the command's own settings, before any rank is started or joined. Returns what the ranks
  /// must agree on besides their flags. Throws UsageError.
  std::function<Properties(const Arguments&, const JobSettings&, const Launch&)> configure;
  /// Optional. Sees the cluster as far as it is known without starting it, and returns true when
  /// there is nothing more to do.
  std::function<bool(const JobSettings&, const Cluster&, std::string_view backend)> preview;
  /// On every rank. It calls `open_report()` once the input is known to be good; a UsageError
  /// must be thrown by rank 0, whether or not by others.
  std::function<void(Job&)> work;
  /// Optional. Draws conclusions from the report so far, when the job ends early.
  ReportBuilder::Change sum_up;
  /// Optional. Judges a finished job, once the report has its hardware's health and its ceilings.
  ReportBuilder::Change judge;
};

/// Starts the ranks if there is no launcher, and otherwise is one of them. Returns the exit code.
int run_job(const Arguments& flags, const JobSpec& spec);

/// Prints, from rank 0 alone, an error that every rank has met. Returns its exit code.
int fail_once(const Error& error);

}  // namespace collbench
