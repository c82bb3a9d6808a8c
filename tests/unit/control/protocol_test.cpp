#include <gtest/gtest.h>

#include <random>

#include "collectives/control/frame.hpp"
#include "collectives/control/messages.hpp"

namespace collbench {
namespace {

using Random = std::mt19937;

std::vector<Frame> parse_in_pieces(std::string_view bytes, Random& random) {
  FrameParser parser;
  std::vector<Frame> frames;
  while (!bytes.empty()) {
    const std::string_view piece = bytes.substr(0, 1 + random() % 40);
    bytes.remove_prefix(piece.size());
    parser.feed(piece);
    while (std::optional<Frame> frame = parser.next()) frames.push_back(*frame);
  }
  return frames;
}

TEST(Frames, FuzzedStreamsParseOrAreRefusedAndWholeOnesSurviveAnyCut) {
  Random random(1);
  const Frame hello{FrameType::hello, to_wire(Hello{"token", "1.0", 3, 8, "node", {"boot", 7}})};
  const std::vector frames{hello, Frame{FrameType::pulse}, hello};
  std::string whole;
  for (const Frame& frame : frames) whole += encode_frame(frame.type, frame.payload);

  int refused = 0;
  for (int round = 0; round < 5000; ++round) {
    ASSERT_EQ(parse_in_pieces(whole, random), frames);
    std::string damaged = whole.substr(0, 1 + random() % whole.size());
    for (int i = 0; i < 3; ++i) damaged[random() % damaged.size()] = static_cast<char>(random());
    try {
      for (const Frame& frame : parse_in_pieces(damaged, random)) {
        ASSERT_LE(from_wire<Hello>(frame.payload).host.size(), frame.payload.size());
      }
    } catch (const MalformedMessage&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
}

TEST(Frames, AStrangersLongFrameIsRefusedByItsHeader) {
  const std::string header =
      encode_frame(FrameType::hello, std::string(kUntrustedLimitBytes + 1, 'x')).substr(0, 13);
  FrameParser parser;
  parser.feed(header);
  EXPECT_THROW(parser.next(), MalformedMessage);
  parser.trust();
  EXPECT_FALSE(parser.next());
  EXPECT_THROW(from_wire<std::vector<double>>(to_wire(UINT64_MAX)), MalformedMessage);
}

}  // namespace
}  // namespace collbench
