#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "collectives/control/compression.hpp"
#include "collectives/control/wire.hpp"

namespace collbench {
namespace {

using namespace std::string_literals;

struct Sample {
  std::uint64_t large = 0;
  std::int64_t negative = 0;
  std::vector<int> numbers;
  std::vector<std::vector<std::string>> texts;
  std::vector<std::uint64_t> close;

  bool operator==(const Sample&) const = default;
};
void fields(auto& wire, Sample& it) {
  CloseNumbers close{it.close};
  wire(it.large, it.negative, it.numbers, it.texts, close);
}

Sample any_sample() {
  const auto number = rc::gen::resize(100, rc::gen::arbitrary<std::uint64_t>());
  const auto some_bits = [&] { return *number >> *rc::gen::resize(100, rc::gen::inRange(0, 64)); };
  Sample sample{some_bits(), static_cast<std::int64_t>(*number),
                *rc::gen::arbitrary<std::vector<int>>(),
                *rc::gen::resize(5, rc::gen::arbitrary<std::vector<std::vector<std::string>>>()),
                *rc::gen::container<std::vector<std::uint64_t>>(number)};
  const std::uint64_t least = some_bits();
  const std::uint64_t mask = some_bits();
  for (std::uint64_t& value : sample.close) value = least + (value & mask);
  return sample;
}

RC_GTEST_PROP(CompactWire, AValueArrivesExactlyWhateverWasReadBefore, ()) {
  const Sample sent = any_sample();
  const std::string bytes = to_compact(sent);
  Sample received = any_sample();
  CompactReader reader(bytes);
  reader(received);
  RC_ASSERT(received == sent && reader.rest().empty());
}

RC_GTEST_PROP(CompactWire, AMessageCutAnywhereIsRefused, ()) {
  const std::string whole = to_compact(any_sample());
  const auto length = *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, whole.size()));
  RC_ASSERT_THROWS_AS(from_compact<Sample>(whole.substr(0, length)), MalformedMessage);
}

RC_GTEST_PROP(CompactWire, ADamagedMessageIsRefusedOrHoldsNoMoreItemsThanBytes, (char wrong)) {
  std::string bytes = to_compact(any_sample());
  bytes[*rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, bytes.size()))] = wrong;
  try {
    const auto read = from_compact<Sample>(bytes);
    RC_ASSERT(read.numbers.size() + read.texts.size() + read.close.size() < bytes.size());
  } catch (const MalformedMessage&) {
    RC_SUCCEED("it was refused");
  }
}

TEST(CompactWire, TheEndsOfEachRangeArrive) {
  for (const std::int64_t number : {INT64_MIN, -65L, -64L, -1L, 0L, 63L, 64L, INT64_MAX}) {
    EXPECT_EQ(from_compact<std::int64_t>(to_compact(number)), number);
  }
  EXPECT_EQ(from_compact<int>(to_compact(INT32_MIN)), INT32_MIN);
  const Sample widest{.large = UINT64_MAX, .close = {UINT64_MAX, 0}};
  EXPECT_EQ(from_compact<Sample>(to_compact(widest)), widest);
}

TEST(CompactWire, ANumberThatIsTooLargeOrTooLongIsRefused) {
  EXPECT_THROW(from_compact<std::uint16_t>(to_compact(65536U)), MalformedMessage);
  EXPECT_THROW(from_compact<int>(to_compact(1L + INT32_MAX)), MalformedMessage);
  EXPECT_THROW(from_compact<std::uint64_t>(std::string(9, '\xFF') + '\2'), MalformedMessage);
  EXPECT_THROW(from_compact<std::uint64_t>(std::string(30, '\x81')), MalformedMessage);
  EXPECT_THROW(from_compact<std::uint64_t>("\x81\0"s), MalformedMessage);
}

TEST(CompactWire, CloseNumbersAreShortAndTheirCountNeedsBytes) {
  std::vector<std::uint64_t> values(100, 2'000'000);
  values[7] += 65'535;
  CloseNumbers numbers{values};
  EXPECT_EQ(to_compact(numbers).size(), 5 + 2 * values.size());
  for (const int width : {0, 9}) {
    const std::string bytes = to_compact(1U, 0U, char(width)) + std::string(20, 'x');
    EXPECT_THROW(CompactReader{bytes}(numbers), MalformedMessage) << width;
  }
  const std::string overflowing = to_compact(UINT64_MAX / 8 + 1, 0U, char(8));
  EXPECT_THROW(CompactReader{overflowing}(numbers), MalformedMessage);
}

RC_GTEST_PROP(Compression, TextComesBackUnlessItIsCutDamagedOrTooLong, (std::string text)) {
  text += "text";
  std::string bytes = compressed(text);
  RC_ASSERT(decompressed(bytes, text.size()) == std::optional(text));
  RC_ASSERT(!decompressed(bytes, text.size() - 1));
  const auto at = *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, bytes.size()));
  RC_ASSERT(!decompressed(bytes.substr(0, at), text.size()));
  bytes[at] ^= 1;
  RC_ASSERT(decompressed(bytes, 2 * text.size()).value_or(text) == text);
}

}  // namespace
}  // namespace collbench
