// Reads logs of 10 MB and of 100 MB, and fails unless the time per byte stays within a factor of 3.

#include <fmt/format.h>

#include <string>

#include "reporters/readers/read.hpp"

namespace {

using namespace collbench;

constexpr std::string_view kOpening =
    "[1,0]<stdout>:# Collective test starting: all_reduce_perf\n"
    "[1,0]<stdout>:#  Rank  0 Group  0 Pid 41 on gpu1 device  0 [0000:1b:00] Example GPU\n"
    "[1,0]<stdout>:#  Rank  1 Group  0 Pid 42 on gpu2 device  0 [0000:1b:00] Example GPU\n";
constexpr std::string_view kDebugLine =
    "[1,1]<stdout>:gpu2:42:47 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[0] [receive] via NET/IB/0\n";
constexpr std::string_view kFooter = "[1,0]<stdout>:# Out of bounds values : 0 OK\n";

std::string sweep() {
  std::string rows;
  for (std::uint64_t bytes = 8; bytes <= 8 * kGiB; bytes *= 2) {
    rows += fmt::format(
        "[1,0]<stdout>:{:12}  {:12}     float     sum      -1   100.00   10.49   10.49       0   "
        "101.00   10.38   10.38       0\n",
        bytes, bytes / 4);
  }
  return rows;
}

std::string repeated(std::string_view piece, std::size_t bytes) {
  std::string text;
  while (text.size() < bytes) text += piece;
  return text;
}

double seconds_to_read(std::string_view piece, std::size_t bytes) {
  const std::string log = std::string(kOpening) + sweep() + repeated(piece, bytes);
  const auto start = Clock::now();
  const std::vector<Report> reports = parse_reports(log);
  return Seconds(Clock::now() - start).count();
}

}  // namespace

int main() {
  constexpr std::size_t kMegabyte = 1'000'000;
  const std::string launch =
      fmt::format("{}{}{}{}", kOpening, repeated(kDebugLine, 8000), sweep(), kFooter);
  bool linear = true;
  for (const auto& [shape, piece] :
       {std::pair<std::string_view, std::string>{"repeated sweeps", sweep()},
        {"many launches", launch},
        {"debug lines", std::string(kDebugLine)},
        {"one long line", "[1,0]<stdout>: 8 [ \x1B[0m"}}) {
    const double small = seconds_to_read(piece, 10 * kMegabyte);
    const double large = seconds_to_read(piece, 100 * kMegabyte);
    const double growth = large / small / 10;
    fmt::print("{:16} 10 MB {:5.2f} s   100 MB {:5.2f} s   time per byte x{:.2f}\n", shape, small,
               large, growth);
    linear = linear && growth < 3;
  }
  return linear ? 0 : 1;
}
