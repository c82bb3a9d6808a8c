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

Hello sample_hello() { return {"token", "1.0", 3, 8, "node", {"boot", 7}}; }

TEST(Frames, AWholeStreamGivesItsFramesHoweverItIsCut) {
  Random random(1);
  const Frame hello{FrameType::hello, to_wire(sample_hello())};
  const std::vector frames{hello, Frame{FrameType::pulse}, hello};
  std::string whole;
  for (const Frame& frame : frames) whole += encode_frame(frame.type, frame.payload);
  for (int round = 0; round < 500; ++round) ASSERT_EQ(parse_in_pieces(whole, random), frames);
}

TEST(Frames, EachWrongByteOfTheMarkAndEachUnknownTypeIsRefused) {
  constexpr std::size_t kTypeAt = 4;
  Random random(1);
  for (std::size_t at = 0; at <= kTypeAt; ++at) {
    for (int value = 0; value < 256; ++value) {
      std::string frame = encode_frame(FrameType::hello, "payload");
      const bool is_valid =
          at == kTypeAt ? value <= int(FrameType::stop_relaying) : frame[at] == char(value);
      frame[at] = char(value);
      if (is_valid) {
        ASSERT_EQ(parse_in_pieces(frame, random).at(0).payload, "payload");
      } else {
        ASSERT_THROW(parse_in_pieces(frame, random), MalformedMessage) << at << " " << value;
      }
    }
  }
}

TEST(Wire, AMessageCutAnywhereIsRefused) {
  const std::string whole = to_wire(sample_hello());
  for (std::size_t length = 0; length < whole.size(); ++length) {
    EXPECT_THROW(from_wire<Hello>(whole.substr(0, length)), MalformedMessage) << length;
  }
}

TEST(Wire, ADamagedMessageIsRefusedOrMeansExactlyItsBytes) {
  Random random(1);
  int accepted = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string damaged = to_wire(sample_hello());
    damaged[random() % damaged.size()] = static_cast<char>(random() % 16);
    try {
      ASSERT_TRUE(damaged.starts_with(to_wire(from_wire<Hello>(damaged))));
      ++accepted;
    } catch (const MalformedMessage&) {
      continue;
    }
  }
  EXPECT_GT(accepted, 0);
  EXPECT_LT(accepted, 5000);
}

// A job whose ranks run different releases can report that only if these bytes never change.
TEST(Wire, TheHelloAndExitMessagesKeepTheirBytes) {
  using namespace std::string_literals;
  const auto text = [](char letter) { return "\1\0\0\0\0\0\0\0"s + letter; };
  const std::string process = text('p') + "\7\0\0\0"s;
  EXPECT_EQ(encode_frame(FrameType::hello, to_wire(Hello{"t", "v", 3, 8, "h", {"p", 7}})),
            "\x9C\xBE\x11\xC0\0\x30\0\0\0\0\0\0\0"s + text('t') + text('v') +
                "\3\0\0\0\x08\0\0\0"s + text('h') + process);
  EXPECT_EQ(encode_frame(FrameType::exit_message, to_wire(ExitMessage{4, true, {{"p", 7}}})),
            "\x9C\xBE\x11\xC0\x0C\x1A\0\0\0\0\0\0\0\4\0\0\0\1\1\0\0\0\0\0\0\0"s + process);
}

TEST(Frames, AnUnknownPeersLongFrameIsRefusedByItsHeader) {
  const std::string header =
      encode_frame(FrameType::hello, std::string(kUntrustedLimitBytes + 1, 'x')).substr(0, 13);
  FrameParser parser;
  parser.feed(header);
  EXPECT_THROW(parser.next(), MalformedMessage);
  parser.trust();
  EXPECT_FALSE(parser.next());
}

TEST(Wire, AListLongerThanItsMessageIsRefused) {
  EXPECT_THROW(from_wire<std::vector<double>>(to_wire(UINT64_MAX)), MalformedMessage);
}

}  // namespace
}  // namespace collbench
