#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "collectives/core/units.hpp"

namespace collbench {

/// New types go last, as another release must still understand `hello` and `exit_message`.
enum class FrameType : std::uint8_t {
  // From a rank to a hub.
  hello,
  heartbeat,
  contribution,
  request,
  error,
  // From a hub to a rank.
  welcome,
  refusal,
  start,
  pulse,
  ping,
  broadcast,
  reply,
  exit_message,
  // Only in a job that has relays.
  relayed_contributions,  // from a relay to rank 0
  stop_relaying,          // from rank 0 to a relay and its ranks
};

struct Frame {
  FrameType type = FrameType::pulse;
  std::string payload;

  bool operator==(const Frame&) const = default;
};

/// The largest payload before a peer has shown the job's token, and after that.
inline constexpr std::size_t kUntrustedLimitBytes = 4 * kKiB;
inline constexpr std::size_t kMemberLimitBytes = 64 * kMiB;

/// A mark, the type, the payload's length and the payload.
std::string encode_frame(FrameType type, std::string_view payload);

/// Cuts a stream of bytes into frames.
class FrameParser {
 public:
  void feed(std::string_view bytes);
  /// The next whole frame. Throws MalformedMessage as soon as a header is not ours or too long.
  std::optional<Frame> next();

  void trust() { limit_bytes_ = kMemberLimitBytes; }

 private:
  std::string pending_;
  std::size_t consumed_ = 0;
  std::size_t limit_bytes_ = kUntrustedLimitBytes;
};

}  // namespace collbench
