#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace collbench {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;
using Seconds = std::chrono::duration<double>;
using Microseconds = std::chrono::duration<double, std::micro>;

constexpr std::uint64_t kKiB = 1024;
constexpr std::uint64_t kMiB = 1024 * kKiB;
constexpr std::uint64_t kGiB = 1024 * kMiB;

inline constexpr int kMostRanks = 1 << 20;

inline Deadline deadline_in(Seconds wait) {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(wait);
}

// The parsers ignore the locale and throw UsageError.

/// "4096", "64K", "1.5MiB", "1mb": K, M, G and T are powers of 1024.
std::uint64_t parse_bytes(std::string_view text);
/// "120s", "10m", "8h", "50ms", "1h30m"; a bare number is seconds.
Seconds parse_duration(std::string_view text);
std::uint64_t parse_whole_number(std::string_view text, std::uint64_t least, std::uint64_t most);
/// A finite number above zero.
double parse_positive_number(std::string_view text);
/// "10%" or "10", both giving 0.1.
double parse_percentage(std::string_view text);
/// "400Gbit", "200 Mbit/s" or "50GB/s", in GB/s.
double parse_rate(std::string_view text);

/// "512 B", "64 KiB", "1.5 GiB".
std::string format_bytes(std::uint64_t bytes);
/// "400 Gbit/s" for 50.
std::string format_bit_rate(double gbytes_s);
/// "250 ms", "12 s", "10 min", "8 h".
std::string format_duration(Seconds duration);
/// "2026-01-31T09:00:00Z".
std::string format_utc(std::chrono::system_clock::time_point time);
inline std::string now_utc() { return format_utc(std::chrono::system_clock::now()); }

}  // namespace collbench
