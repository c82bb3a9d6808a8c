#include "tool/io/job_files.hpp"

#include <sys/stat.h>
#include <zlib.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <filesystem>
#include <future>
#include <memory>
#include <set>
#include <thread>

#include "collectives/core/text.hpp"
#include "reporters/readers/pytorch/job_file.hpp"
#include "reporters/readers/pytorch/pickle.hpp"
#include "tool/io/inputs.hpp"
#include "tool/io/terminal.hpp"

namespace collbench {
namespace {

using pytorch::JobFile;

struct Outcome {
  std::optional<JobFile> content;
  std::string problem;      // without content
  bool is_damaged = false;  // the content is at fault, and not the path or its permissions
};

JobFile read_content(gzFile file, const std::string& path) {
  const auto read = [&](char* buffer, std::size_t most) {
    // A file that is cut off just ends, and its reader decides what that means.
    const int count = gzread(file, buffer, static_cast<unsigned>(most));
    if (count >= 0) return static_cast<std::size_t>(count);
    int error = Z_OK;
    gzerror(file, &error);
    throw UsageError("{}", error == Z_ERRNO ? std::strerror(errno) : "its gzip data is damaged");
  };
  JobFile content = pytorch::read_job_file(read, path);
  struct stat status {};
  Trace* trace = std::get_if<Trace>(&content);
  if (trace != nullptr && stat(path.c_str(), &status) == 0) {
    trace->written_ns = status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
  }
  return content;
}

Outcome read_one(const std::string& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) return {.problem = std::strerror(errno)};
  try {
    JobFile content = read_content(file.get(), path);
    const Trace* trace = std::get_if<Trace>(&content);
    if (trace == nullptr || trace->rank) return {std::move(content)};
    return {
        .problem =
            "its rank is unknown, as neither its content nor its name (such as 'rank_3') has one"};
  } catch (const pytorch::PickleWithCode& error) {
    return {.problem = error.what()};
  } catch (const UsageError& error) {
    return {.problem = error.what(), .is_damaged = true};
  }
}

std::vector<Outcome> read_all(const std::vector<std::string>& paths) {
  constexpr unsigned kMostThreads = 16;  // each holds one file in memory
  std::vector<Outcome> outcomes(paths.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < paths.size(); i = next++) outcomes[i] = read_one(paths[i]);
  };
  std::vector<std::future<void>> helpers;
  for (unsigned i = 1; i < std::min(std::thread::hardware_concurrency(), kMostThreads); ++i) {
    helpers.push_back(std::async(work));
  }
  work();
  for (std::future<void>& helper : helpers) helper.get();
  return outcomes;
}

std::vector<std::string> job_file_paths(const std::vector<std::string>& files_or_folders) {
  std::vector<std::string> paths;
  for (const std::string& path : files_or_folders) {
    std::error_code missing;
    if (!std::filesystem::is_directory(path, missing)) {
      paths.push_back(path == "-" ? "/dev/stdin" : path);
      continue;
    }
    for (std::string& file : files_under(path)) {
      if (!is_rendered(file)) paths.push_back(std::move(file));
    }
  }
  return paths;
}

}  // namespace

JobFiles read_job_files(const std::vector<std::string>& files_or_folders) {
  const std::vector<std::string> paths = job_file_paths(files_or_folders);
  std::vector<Outcome> outcomes = read_all(paths);
  JobFiles files;
  std::set<std::string> dump_patterns;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (!outcomes[i].content) continue;
    if (Trace* trace = std::get_if<Trace>(&*outcomes[i].content)) {
      if (trace->kind == TraceKind::flight_recorder) {
        dump_patterns.insert(pytorch::rank_in_name(paths[i])->pattern);
      }
      files.traces.push_back(std::move(*trace));
    } else {
      files.logs.push_back(std::get<JobLog>(std::move(*outcomes[i].content)));
    }
  }

  const std::set<std::string> named(files_or_folders.begin(), files_or_folders.end());
  std::vector<std::string> passed_over;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (outcomes[i].content) continue;
    const std::string problem = valid_utf8(fmt::format("{}: {}", paths[i], outcomes[i].problem));
    const auto name = pytorch::rank_in_name(paths[i]);
    const bool is_dump = name && dump_patterns.contains(name->pattern);
    if (is_dump && outcomes[i].is_damaged) {
      files.damaged_dumps.emplace(name->rank, problem);
    } else if (!outcomes[i].is_damaged && (is_dump || named.contains(paths[i]))) {
      throw UsageError("{}. Correct that, or leave the file out.", problem);
    } else {
      passed_over.push_back(problem);
    }
  }
  if (files.traces.empty() && files.logs.empty()) {
    std::string why = passed_over.empty() ? "" : ". Ignored " + passed_over.front();
    if (passed_over.size() > 1) {
      why += ". Also ignored " + counted(passed_over.size() - 1, "other file");
    }
    throw UsageError(
        "found no flight recorder dump, profiler trace or job log{}. Before the next job, set "
        "TORCH_FR_BUFFER_SIZE=2000 and TORCH_FR_DUMP_TEMP_FILE=SHARED_FOLDER/rank_.",
        why);
  }
  if (!passed_over.empty()) tell("ignored " + some_of(passed_over, 3));
  return files;
}

}  // namespace collbench
