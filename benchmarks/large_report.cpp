// The time and the peak memory to write a full diagnosis with 8 rails, and to read it again.
//
//   large_report HOSTS FILE...    writes each file in the format that its ending names
//   large_report FILE.json        reads it

#include <fmt/format.h>
#include <malloc.h>

#include <fstream>

#include "collectives/core/files.hpp"
#include "collectives/core/units.hpp"
#include "reporters/formats.hpp"
#include "reporters/json/json.hpp"
#include "tests/unit/reporters/sample_fabric.hpp"

namespace {

using namespace collbench;

constexpr int kRails = 8;
constexpr int kHostsInARack = 32;

double peak_gbytes() {
  const std::string status = read_small_file("/proc/self/status").value_or("");
  return std::stod(status.substr(status.find("VmHWM:") + 6)) * 1024 / 1e9;
}

void measure(std::string_view verb, const char* path, const std::function<void()>& step) {
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << 5;  // resets the peak
  const auto start = Clock::now();
  step();
  fmt::print("{} {}: {:.2f} MB, {:.1f} s, peak memory {:.2f} GB\n", verb, path,
             static_cast<double>(std::filesystem::file_size(path)) / 1e6,
             Seconds(Clock::now() - start).count(), peak_gbytes());
}

void write_files(int hosts, std::span<char*> paths) {
  const Report report =
      samples::diagnosed_fabric({hosts, kRails, std::max(hosts / kHostsInARack, 1)});
  fmt::print("{} rows\n", report.pairs.size());
  for (const char* path : paths) {
    measure("wrote", path, [&] { replace_file(path, format_for_file(path).render(report)); });
  }
}

void read_report(const char* path) {
  std::vector<Report> reports;
  InputFile file(path);
  measure("read", path, [&] { reports = parse_json_reports([&] { return file.read(kMiB); }); });
  fmt::print("{} rows\n", reports.front().pairs.size());
}

}  // namespace

int main(int count, char** words) try {
  if (count < 2) throw UsageError("usage: large_report HOSTS FILE..., or large_report FILE.json");
  if (count == 2) {
    read_report(words[1]);
  } else {
    write_files(static_cast<int>(parse_whole_number(words[1], 2, 4096)),
                {words + 2, words + count});
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
