#include "tool/io/inputs.hpp"

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <set>

#include "collectives/core/append.hpp"
#include "collectives/core/data_type.hpp"
#include "collectives/core/files.hpp"
#include "collectives/core/text.hpp"
#include "reporters/readers/vocabulary.hpp"
#include "tool/io/terminal.hpp"

namespace collbench {
namespace {

namespace fs = std::filesystem;

struct Choice {
  std::string_view name;
  std::string_view aliases = {};
};

std::string parse_utc(const std::string& text) {
  for (const char* shape : {"%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d"}) {
    std::tm time{};
    const char* end = strptime(text.c_str(), shape, &time);
    if (end != nullptr && *end == '\0' && time.tm_year >= 70 && time.tm_year < 300) {
      return format_utc(std::chrono::system_clock::from_time_t(timegm(&time)));
    }
  }
  throw UsageError("'{}' is not a time. Write it like 2026-01-31 or 2026-01-31T09:00:00Z.", text);
}

std::vector<Report> read_one_file(const std::string& path, const LogFacts& facts) {
  const std::string bytes = read_file(path, kLargestInputBytes);
  try {
    std::vector<Report> reports = parse_reports(bytes, facts);
    for (Report& report : reports) report.run.source = valid_utf8(path);
    return reports;
  } catch (const UsageError& error) {
    throw UsageError("{}: {}", path, error.what());
  }
}

/// Hidden files include the temporary ones of a run that is still writing.
std::vector<std::string> files_under(const std::string& folder) {
  std::vector<std::string> files;
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, error);
  for (; !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    std::error_code broken_link;
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file(broken_link)) {
      files.push_back(entry->path().string());
    }
  }
  if (error) {
    throw UsageError("cannot list {}: {}. Check its permissions.", folder, error.message());
  }
  std::ranges::sort(files);
  return files;
}

/// Formats that we write and never read, which often lie beside the JSON.
bool is_rendered(const fs::path& file) {
  const fs::path ending = file.extension();
  return ending == ".html" || ending == ".md" || ending == ".csv" || ending == ".xml" ||
         ending == ".prom";
}

struct Unreadable {
  std::string file;
  std::string reason;  // it names the file
};

/// By its name it should hold a run, unlike the notes and scripts that may lie beside it.
bool is_named_like_a_run(const fs::path& file) {
  const fs::path ending = file.extension();
  return ending == ".json" || ending == ".log" || ending == ".out";
}

Report failed_run(const Unreadable& unreadable) {
  Report report;
  report.run.source = valid_utf8(unreadable.file);
  report.findings.push_back(make_finding(Reason::file_unreadable, {{"error", unreadable.reason}}));
  set_status(report);
  return report;
}

std::vector<Report> read_folder(const std::string& folder, const LogFacts& facts,
                                std::vector<Unreadable>& left_out) {
  std::vector<Report> reports;
  const std::size_t earlier = left_out.size();
  for (const std::string& file : files_under(folder)) {
    if (is_rendered(file)) continue;
    try {
      append(reports, read_one_file(file, facts));
    } catch (const UsageError& error) {
      left_out.push_back({file, valid_utf8(error.what())});
    }
  }
  if (reports.empty()) {
    throw UsageError("the folder {} holds no report or log. {}", folder,
                     left_out.size() > earlier ? left_out[earlier].reason
                                               : "Save one there with --output FILE.json.");
  }
  return reports;
}

std::vector<Report> read_paths(const std::vector<std::string>& files_or_folders,
                               const LogFacts& facts, std::vector<Unreadable>& left_out) {
  std::vector<Report> reports;
  for (const std::string& path : files_or_folders) {
    std::error_code missing;
    append(reports, fs::is_directory(path, missing)
                        ? read_folder(path, facts, left_out)
                        : read_one_file(path == "-" ? "/dev/stdin" : path, facts));
  }
  return reports;
}

}  // namespace

std::vector<Option> log_options() {
  constexpr std::string_view kGroup = "What another tool's log does not say";
  return {
      {"collective", Option::Kind::value, "NAME", "The collective", kGroup},
      {"dtype", Option::Kind::value, "NAME", "The data type", kGroup},
      {"ranks", Option::Kind::value, "N", "The number of ranks", kGroup},
      {"backend", Option::Kind::value, "NAME", "nccl, mpi or gloo", kGroup},
      {"timing", Option::Kind::value, "MODE", "pipelined or isolated", kGroup},
      {"started-at", Option::Kind::value, "TIME", "When it ran, in UTC: 2026-01-31T09:00:00Z",
       kGroup},
      {"complete", Option::Kind::toggle, "", "A table that has no footer did run to its end",
       kGroup},
  };
}

LogFacts parse_log_facts(const Arguments& arguments) {
  const auto one_of = [&](std::string_view flag, const auto& table) {
    return arguments.parsed(flag, [&](const std::string& text) {
      return std::string(row_named(table, flag, text).name);
    });
  };
  return {
      .collective = one_of("collective", logs::kLoggedCollectives),
      .dtype = one_of("dtype", kDataTypes),
      .ranks = arguments.parsed("ranks",
                                [](const std::string& text) {
                                  return static_cast<int>(parse_whole_number(text, 1, 1 << 24));
                                }),
      .backend = one_of("backend", std::array<Choice, 3>{{{"nccl", "rccl"}, {"mpi"}, {"gloo"}}}),
      .timing = one_of("timing", std::array<Choice, 2>{{{"pipelined"}, {"isolated"}}}),
      .started_at = arguments.parsed("started-at", parse_utc),
      .complete = arguments.toggle("complete"),
  };
}

std::vector<Report> read_reports(const std::vector<std::string>& files_or_folders,
                                 const LogFacts& facts, std::vector<std::string>* left_out) {
  std::vector<Unreadable> unreadable;
  std::vector<Report> reports = read_paths(files_or_folders, facts, unreadable);
  for (const Unreadable& one : unreadable) {
    if (left_out != nullptr) {
      left_out->push_back(one.reason);
    } else {
      tell("passed over " + one.reason);
    }
  }
  return reports;
}

std::vector<Report> read_every_run(const std::vector<std::string>& files_or_folders,
                                   const LogFacts& facts) {
  std::vector<Unreadable> unreadable;
  std::vector<Report> reports = read_paths(files_or_folders, facts, unreadable);
  for (const Unreadable& one : unreadable) {
    const bool is_run = is_named_like_a_run(one.file);
    tell((is_run ? "cannot read " : "passed over ") + one.reason);
    if (is_run) reports.push_back(failed_run(one));
  }
  return reports;
}

void require_rows(const std::vector<Report>& reports) {
  const auto is_blank = [](const Report& report) {
    const bool is_log = !report.run.command;
    return is_log && report.results.empty() && report.status == Status::incomplete;
  };
  if (!reports.empty() && std::ranges::all_of(reports, is_blank)) {
    throw UsageError(
        "{}: it has no rows of results. The test was cut off before its first; run it again.",
        reports.front().run.source.value_or(""));
  }
}

std::vector<std::string> sources_of(const std::vector<Report>& reports) {
  std::set<std::string> sources;
  for (const Report& report : reports) {
    if (report.run.source) sources.insert(*report.run.source);
  }
  return {sources.begin(), sources.end()};
}

}  // namespace collbench
