#include "tool/job/survivor_report.hpp"

#include <algorithm>
#include <array>
#include <fstream>

#include "collectives/core/append.hpp"
#include "collectives/core/files.hpp"
#include "collectives/core/units.hpp"
#include "reporters/json/json.hpp"
#include "tool/io/terminal.hpp"

namespace collbench {

void set_status_after_signal(Report& report, int signal) {
  set_status(report);
  const bool failed_anyway = report.status == Status::wrong || report.status == Status::hung;
  if (signal == 0 || failed_anyway) return;
  report.status = Status::incomplete;
  report.exit_code = exit_code_for_signal(signal);
}

int write_survivor_report(const Outputs& outputs, Report own, int signal,
                          std::filesystem::file_time_type started) {
  const auto is_fresh = [&](const OutputFile& file) {
    std::error_code missing;
    return std::filesystem::last_write_time(file.path, missing) >= started && !missing;
  };
  // A rank that merely was turned away, or got a signal, has no business with the job's files.
  if (own.status != Status::hung) return own.exit_code;
  try {
    const auto json = std::ranges::find_if(
        outputs.files, [](const OutputFile& file) { return file.format->name == "json"; });
    if (json != outputs.files.end() && is_fresh(*json)) {
      Report left = parse_json_reports(read_file(json->path, 4 * kGiB)).at(0);
      if (left.status != Status::incomplete || left.exit_code != Report().exit_code) {
        return own.exit_code;
      }
      append(left.findings, own.findings);
      own = std::move(left);
      set_status_after_signal(own, signal);
    } else if (std::ranges::any_of(outputs.files, is_fresh)) {
      return own.exit_code;
    }
    deliver({outputs.files}, {&own, 1});
  } catch (const std::exception& error) {
    tell(fmt::format("this rank could not finish rank 0's report: {}", error.what()));
  }
  return own.exit_code;
}

bool has_verdict(const std::filesystem::path& json) {
  std::array<char, 128> start{};
  std::ifstream(json).read(start.data(), start.size());
  const std::string_view text(start.data(), start.size());
  return text.find(R"("status": ")") != text.npos && text.find(R"("incomplete")") == text.npos;
}

}  // namespace collbench
