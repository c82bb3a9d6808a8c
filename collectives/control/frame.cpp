#include "collectives/control/frame.hpp"

#include <utility>

#include "collectives/control/wire.hpp"

namespace collbench {
namespace {

constexpr std::uint32_t kMark = 0xC011BE9C;
constexpr std::size_t kHeaderBytes = sizeof kMark + sizeof(FrameType) + sizeof(std::uint64_t);

}  // namespace

std::string encode_frame(FrameType type, std::string_view payload) {
  std::string frame = to_wire(kMark, type, std::uint64_t{payload.size()});
  frame += payload;
  return frame;
}

void FrameParser::feed(std::string_view bytes) {
  pending_.erase(0, std::exchange(consumed_, 0));
  pending_ += bytes;
}

std::optional<Frame> FrameParser::next() {
  const std::string_view rest = std::string_view(pending_).substr(consumed_);
  if (rest.size() < kHeaderBytes) return std::nullopt;
  WireReader<Encoding::fixed> header(rest);
  const auto mark = header.next<std::uint32_t>();
  const auto type = header.next<FrameType>();
  const auto length = header.next<std::uint64_t>();
  if (mark != kMark || type > FrameType::stop_relaying || length > limit_bytes_) {
    throw MalformedMessage();
  }
  if (rest.size() < kHeaderBytes + length) return std::nullopt;
  consumed_ += kHeaderBytes + length;
  return Frame{type, std::string(rest.substr(kHeaderBytes, length))};
}

}  // namespace collbench
