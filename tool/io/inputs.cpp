#include "tool/io/inputs.hpp"

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "collectives/core/append.hpp"
#include "collectives/core/data_type.hpp"
#include "collectives/core/files.hpp"
#include "collectives/core/text.hpp"
#include "collectives/core/utc_time.hpp"
#include "collectives/workloads/plan/method.hpp"
#include "reporters/json/json.hpp"
#include "reporters/readers/vocabulary.hpp"
#include "tool/io/terminal.hpp"

namespace collbench {
namespace {

namespace fs = std::filesystem;

struct Choice {
  std::string_view name;
  std::string_view aliases = {};
};

bool path_exists(std::string_view path) {
  std::error_code missing;
  return fs::exists(path, missing);
}

/// The first file of a list: the fewest pieces that name one that exists, or else one piece.
std::string_view first_file_in(std::string_view list) {
  if (path_exists(list)) return list;
  for (std::size_t end = list.find(','); end != std::string_view::npos;
       end = list.find(',', end + 1)) {
    if (path_exists(list.substr(0, end))) return list.substr(0, end);
  }
  return list.substr(0, list.find(','));
}

std::vector<Report> read_one_file(const std::string& path, const LogFacts& facts) {
  InputFile file(path);
  std::string bytes = file.read(kMiB);
  const std::size_t limit_bytes = is_json(bytes) ? kLargestReportBytes : kLargestInputBytes;
  if (!file.exceeds(kLargestInputBytes)) bytes += file.read(kLargestInputBytes + 1 - bytes.size());
  file.require_within(limit_bytes);
  const auto next_piece = [&] {
    return bytes.empty() ? file.read(kMiB) : std::exchange(bytes, {});
  };
  try {
    std::vector<Report> reports =
        file.exceeds(kLargestInputBytes)
            ? parse_json_reports([&] { return file.exceeds(limit_bytes) ? "" : next_piece(); })
            : parse_reports(bytes, facts);
    for (Report& report : reports) report.run.source = valid_utf8(path);
    return reports;
  } catch (const UsageError& error) {
    file.require_within(limit_bytes);  // a pipe was cut off there
    throw UsageError("{}: {}", path, error.what());
  }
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
    throw UsageError("the folder {} contains no report or log. {}", folder,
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

bool is_rendered(const fs::path& file) {
  const fs::path ending = file.extension();
  return ending == ".html" || ending == ".md" || ending == ".csv" || ending == ".xml" ||
         ending == ".prom";
}

std::string parse_utc(const std::string& text) {
  const std::optional<WrittenTime> time = parse_time(text);
  if (time && !time->lacks_zone) return format_utc(time->utc);
  throw UsageError(
      "'{}' {}. Write it like 2026-01-31, 2026-01-31T09:00:00Z or 2026-01-31T10:00:00+01:00.", text,
      time ? "has no time zone" : "is not a time that exists");
}

std::vector<Option> log_options() {
  constexpr std::string_view kGroup = "What another tool's log does not say";
  return {
      {"collective", Option::Kind::value, "NAME", "The collective", kGroup},
      {"dtype", Option::Kind::value, "NAME", "The data type", kGroup},
      {"ranks", Option::Kind::value, "N", "The number of ranks", kGroup},
      {"backend", Option::Kind::value, "NAME", "nccl, mpi or gloo", kGroup},
      {"timing", Option::Kind::value, "MODE", "pipelined or isolated", kGroup},
      {"started-at", Option::Kind::value, "TIME",
       "When it ran, with Z or an offset: 2026-01-31T09:00:00Z", kGroup},
      {"complete", Option::Kind::toggle, "", "Treat a table without a footer as complete", kGroup},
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
      .timing = one_of("timing", kTimings),
      .started_at = arguments.parsed("started-at", parse_utc),
      .complete = arguments.toggle("complete"),
  };
}

std::vector<std::string> listed_files(const Arguments& arguments, std::string_view flag) {
  std::vector<std::string> files;
  for (const std::string& value : arguments.values(flag)) {
    const std::size_t earlier = files.size();
    for (std::string_view rest = value; !rest.empty();) {
      const std::string_view file = first_file_in(rest);
      if (!file.empty()) files.emplace_back(file);
      rest = trim(rest.substr(std::min(file.size() + 1, rest.size())));
    }
    // An unset shell variable must not turn the comparison off.
    if (files.size() == earlier) files.push_back(value);
  }
  return files;
}

std::vector<Report> read_reports(const std::vector<std::string>& files_or_folders,
                                 const LogFacts& facts, std::vector<std::string>* left_out) {
  std::vector<Unreadable> unreadable;
  std::vector<Report> reports = read_paths(files_or_folders, facts, unreadable);
  for (const Unreadable& one : unreadable) {
    if (left_out != nullptr) {
      left_out->push_back(one.reason);
    } else {
      tell("ignored " + one.reason);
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
    tell((is_run ? "cannot read " : "ignored ") + one.reason);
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
        "{}: it has no rows of results. The test stopped before its first result; run it again.",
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
