#pragma once

#include <cstdint>
#include <string_view>

namespace collbench {

/// Scatters the bits of a number; no two inputs give the same output.
constexpr std::uint64_t mix(std::uint64_t bits) {
  bits = (bits ^ bits >> 31) * 0xD6E8FEB86659FD93;
  bits = (bits ^ bits >> 29) * 0xCA5A826395121157;
  return bits ^ bits >> 32;
}

constexpr std::uint64_t mix(std::uint64_t key, std::uint64_t next) {
  return mix(key + mix(next + 0x9E3779B97F4A7C15));
}

constexpr std::uint64_t mix(std::uint64_t key, std::string_view text) {
  for (const char letter : text) key = mix(key, static_cast<unsigned char>(letter));
  return key;
}

}  // namespace collbench
