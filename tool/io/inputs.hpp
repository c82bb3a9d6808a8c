#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "reporters/readers/read.hpp"
#include "tool/options/command.hpp"

namespace collbench {

/// Sorted, and without hidden files, which include the temporary ones of a run that is still
/// writing. Throws UsageError.
std::vector<std::string> files_under(const std::string& folder);

/// Formats that we write and never read, which often lie beside the JSON.
bool is_rendered(const std::filesystem::path& file);

/// A time with its zone, or a day, as reports spell it. Throws UsageError.
std::string parse_utc(const std::string& text);

/// The flags that supply what another tool's log does not say.
std::vector<Option> log_options();
LogFacts parse_log_facts(const Arguments& arguments);

/// The files and folders that a flag lists, separated by spaces or commas. A name that holds a
/// comma stays whole if it exists.
std::vector<std::string> listed_files(const Arguments& arguments, std::string_view flag);

/// Reads saved reports and other tools' logs: one Report per launch, so a log of several tests
/// gives several. Each has its file in `run.source`, and a log's has its collective, if known, in
/// `run.settings["collectives"]`. A test that died or was cut off has a status other than `passed`
/// and a `failed_test` (or `hang`) finding, and may have no results.
///
/// A folder is searched in depth, in the order of names. A file in it that cannot be read is passed
/// over, and "FILE: why" goes to `left_out`, or else to standard error. Throws UsageError for any
/// other path that gives no report.
std::vector<Report> read_reports(const std::vector<std::string>& files_or_folders,
                                 const LogFacts& facts = {},
                                 std::vector<std::string>* left_out = nullptr);

/// The same for a verdict: a folder's .json, .log or .out file that cannot be read may be a run
/// that died, and comes last as a report with a `failed_test` error.
std::vector<Report> read_every_run(const std::vector<std::string>& files_or_folders,
                                   const LogFacts& facts = {});

/// Throws UsageError when these are only logs that stop before their first row and do not say why.
void require_rows(const std::vector<Report>& reports);

/// The files that these reports came from, each once.
std::vector<std::string> sources_of(const std::vector<Report>& reports);

}  // namespace collbench
