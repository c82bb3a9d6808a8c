#include <gmock/gmock.h>

#include "collectives/core/data_type.hpp"
#include "collectives/core/errors.hpp"
#include "collectives/core/host_list.hpp"
#include "collectives/core/statistics.hpp"
#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"
#include "collectives/core/utc_time.hpp"

namespace collbench {
namespace {

using namespace std::string_view_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Times, AreTurnedIntoUtc) {
  const auto utc = [](const char* text) { return format_utc(parse_time(text).value().utc); };
  for (const char* text :
       {"2028-02-29", "2028-02-29T00:00:00Z", "2028-02-29T00:00Z", "2028-02-29T05:30:00.75+05:30",
        "2028-02-28 16:00:00 -0800", "2028-02-29T01:00:00+01"}) {
    EXPECT_EQ(utc(text), "2028-02-29T00:00:00Z") << text;
    EXPECT_FALSE(parse_time(text).value().lacks_zone) << text;
  }
  EXPECT_TRUE(parse_time("2028-02-29T09:00:00").value().lacks_zone);
}

TEST(Times, ThoseThatDoNotExistAreRefused) {
  for (const char* text :
       {"", "2026-02-31", "2026-02-29T09:00:00Z", "2100-02-29", "2026-04-31", "2026-13-01",
        "2026-01-31T24:00:00Z", "2026-01-31T09:00:00+25:00", "2026-01-31T09:00:00+01:75",
        "2026-01-31T09:00:00 CET", "2026-01-31T09:00:00Zx", "2026-01-31T", "26-01-31"}) {
    EXPECT_FALSE(parse_time(text)) << text;
  }
}

TEST(Units, SizesArePowersOf1024InAnySpelling) {
  for (const char* text : {"1M", "1MiB", "1mb", " 1 m ", "1024K", "1048576"}) {
    EXPECT_EQ(parse_bytes(text), kMiB) << text;
  }
  EXPECT_EQ(parse_bytes("1.5K"), 1536);
  for (const char* text : {"", "M", "-1", "1X", "nan", "1K-", "99999999999999999999", "9999T"}) {
    EXPECT_THROW(parse_bytes(text), UsageError) << text;
  }
}

TEST(Units, DurationsAddTheirParts) {
  EXPECT_EQ(parse_duration("1h30m").count(), 5400);
  EXPECT_EQ(parse_duration("2").count(), 2);
  EXPECT_EQ(parse_duration("500 ms").count(), 0.5);
  for (const char* text : {"", "0", "-3s", "soon", "1e30"}) {
    EXPECT_THROW(parse_duration(text), UsageError) << text;
  }
}

TEST(Units, FormatsWithThreeDigits) {
  EXPECT_EQ(format_bytes(0), "0 B");
  EXPECT_EQ(format_bytes(1000), "1000 B");
  EXPECT_EQ(format_bytes(1536 * kMiB), "1.5 GiB");
  EXPECT_EQ(format_duration(Seconds(600)), "10 min");
  EXPECT_EQ(format_utc({}), "1970-01-01T00:00:00Z");
}

TEST(Names, TakeAnyCaseAndAliasesAndSuggestTheNearest) {
  EXPECT_EQ(row_named(kDataTypes, "type", "BF16").value, DataType::bfloat16);
  EXPECT_EQ(row_named(kReduceOps, "op", "Avg").value, ReduceOp::mean);
  EXPECT_THAT([] { row_named(kDataTypes, "type", "flaot32"); },
              ThrowsMessage<UsageError>(HasSubstr("Did you mean 'float32'?")));
  EXPECT_EQ(find_named(kReduceOps, ""), nullptr);
}

TEST(Text, SavedFilesDecodeToPlainUtf8) {
  EXPECT_EQ(decode_text("\xEF\xBB\xBFx\r\ny\rz"), "x\ny\nz");
  EXPECT_EQ(decode_text("\xFF\xFE\xE9\0\x3D\xD8\x00\xDE"sv), "é😀");
  EXPECT_EQ(decode_text("\0a\0b"sv), "ab");
  EXPECT_EQ(decode_text("caf\xE9"), "café");
}

TEST(Text, DamagedUtf16KeepsAllThatIsWhole) {
  EXPECT_EQ(decode_text("\xFE\xFF\0x\xD8\x3D\0y\xDE\x00\0z"sv), "x\uFFFDy\uFFFDz");
  EXPECT_EQ(decode_text("\xFF\xFEx\0\x3D\xD8"sv), "x\uFFFD");  // cut inside a pair
  EXPECT_EQ(decode_text("\xFF\xFEx\0y"sv), "x");               // cut inside a unit
  EXPECT_EQ(decode_text("\xFF\xFE"sv), "");
  EXPECT_EQ(decode_text("\xFF\xFE" + std::string(40000, '\xD8')).size(), 3 * 20000);
}

TEST(Quantiles, InterpolateBetweenTheNearestValues) {
  EXPECT_EQ(quantile({40, 10, 30, 20, 50}, 0.875), 45);
  EXPECT_EQ(quantile({40, 10}, 0), 10);
  EXPECT_EQ(quantile({40, 10}, 1), 40);
  EXPECT_EQ(median_of({4, 1, 2, 9}), 3);
  EXPECT_EQ(median_of({7}), 7);
  EXPECT_EQ(median_of({}), 0);
}

TEST(Text, IsShortenedBetweenCharacters) {
  EXPECT_EQ(first_characters("né😀x", 3), "né😀");
  EXPECT_EQ(first_characters("né", 3), "né");
}

TEST(Text, RanksAreListedAsRanges) {
  EXPECT_EQ(describe_ranks(std::vector{3}), "rank 3");
  EXPECT_EQ(describe_ranks(std::vector{0, 1, 2, 5, 6}), "ranks 0-2, 5, 6");
}

TEST(HostList, UsesSlurmsSyntax) {
  const auto list = [](const std::vector<std::string>& hosts) { return host_list(hosts); };
  EXPECT_EQ(list({}), "");
  EXPECT_EQ(list({"n10", "n9", "n1", "n9", "n11"}), "n[1,9-11]");
  EXPECT_EQ(list({"r2-009", "r2-010", "r10-001", "login", "r"}), "login,r,r2-[009-010],r10-001");
  EXPECT_EQ(list({"n1", "n02", "n", "a.example"}), "a.example,n,n[1,02]");
  EXPECT_EQ(list({"n99999999999999999999", "n1"}), "n1,n99999999999999999999");
}

}  // namespace
}  // namespace collbench
