#include <gmock/gmock.h>

#include <random>

#include "reporters/readers/pytorch/job_file.hpp"
#include "reporters/readers/pytorch/pickle.hpp"

namespace collbench::pytorch {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

std::string text(std::string_view word) {
  return "\x8C"s + static_cast<char>(word.size()) + std::string(word);
}

std::string repeated(std::string_view piece, std::size_t count) {
  std::string all;
  for (std::size_t i = 0; i < count; ++i) all += piece;
  return all;
}

/// One entry, which is listed twice through the memo.
std::string pickled_dump() {
  const std::string frame = "}(" + text("filename") + text("train.py") + text("line") + "K\x07" +
                            text("name") + text("f") + "u";
  const std::string entry =
      "}q\x01(" + text("profiling_name") + text("nccl:send 0->1") + text("process_group") +
      text("5") + text("pp") + "\x86" + text("input_sizes") + "](](K\x03M\x00\x01"s + "ee" +
      text("input_dtypes") + text("Half") + "\x85" + text("time_created_ns") +
      "\x8A\x05\x00\x00\x00\x00\x01"s + text("duration_ms") + "G\x3F\xF8\0\0\0\0\0\0"s +
      text("frames") + "]" + frame + "a" + text("retired") + "\x89u";
  return "\x80\x02}(" + text("pg_config") + "}" + text("5") + "}" + text("ranks") +
         text("[3, 11]") + "ss" + text("entries") + "](" + entry + "h\x01" + "eu.";
}

Trace trace_in(std::string_view bytes) {
  return std::get<Trace>(read_job_file(reader_of(bytes), "dumps/rank_3"));
}

std::string error_in(std::string_view bytes) {
  try {
    read_job_file(reader_of(bytes), "dumps/rank_3");
  } catch (const UsageError& error) {
    return error.what();
  }
  return "no error";
}

TEST(FlightRecorder, ACallKeepsItsGroupMembersSizeTypeAndTimes) {
  const Trace trace = trace_in(pickled_dump());
  EXPECT_EQ(trace.rank, 3);
  ASSERT_EQ(trace.calls.size(), 2);
  const TracedCall& call = trace.calls[1];
  EXPECT_EQ(call.input_elements, 768);
  EXPECT_EQ(call.issued_ns, 1LL << 32);
  EXPECT_EQ(call.duration_ns, 1'500'000);
  EXPECT_EQ(call.state, CallState::issued);
  EXPECT_EQ(trace.site_of(call).collective, "send");
  EXPECT_EQ(trace.site_of(call).peer, 1);
  EXPECT_EQ(trace.site_of(call).dtype, "float16");
  EXPECT_EQ(trace.site_of(call).source, "train.py:7 in f");
  EXPECT_EQ(trace.group_of(call).description, "pp");
  EXPECT_THAT(trace.group_of(call).members, ElementsAre(3, 11));
}

TEST(Pickles, NegativeNumbersKeepTheirSign) {
  for (const char* pickle : {"J\xFE\xFF\xFF\xFF.", "\x8A\x01\xFE."}) {
    Document document(pickle);
    EXPECT_EQ(parse_pickle(document).whole(), -2);
  }
}

TEST(Pickles, EveryOpcodeThatCouldRunCodeIsRefused) {
  for (const char opcode : "ciobRQ\x81\x92\x93"s) {
    EXPECT_THAT(error_in("\x80\x02"s + opcode + "os\nsystem\n."), HasSubstr("would run code"));
  }
}

TEST(Pickles, OneThatIsCutOffAnywhereSaysSo) {
  const std::string whole = pickled_dump();
  for (std::size_t length = 1; length < whole.size(); ++length) {
    EXPECT_EQ(error_in(whole.substr(0, length)), "it is truncated") << length;
  }
}

TEST(Pickles, NestingLengthsAndSharedReferencesAreBounded) {
  EXPECT_THAT(error_in("\x80\x02" + repeated("](", 100)), HasSubstr("nested more than"));
  EXPECT_THAT(error_in(R"({"a": )" + repeated("[", 100)), HasSubstr("nested more than"));
  EXPECT_THAT(error_in("\x80\x02N" + repeated("\x85", 200'000) + "."), HasSubstr("it is not a"));
  EXPECT_EQ(error_in("\x80\x02X\xFF\xFF\xFF\xFF."), "it is truncated");
  EXPECT_THAT(error_in("\x80\x02Nr\xFF\xFF\xFF\x7F."), HasSubstr("damaged"));

  // 2,000 entries of 2,000 shapes of 2,000 lengths, in 12 KB.
  const std::string shapes =
      "](]q\x01(" + repeated("K\x01", 2000) + "e" + repeated("h\x01", 2000) + "e";
  const std::string entry =
      "}q\x02(" + text("profiling_name") + text("x") + text("input_sizes") + shapes + "u";
  EXPECT_THAT(error_in("\x80\x02}(" + text("pg_config") + "}" + text("entries") + "](" + entry +
                       repeated("h\x02", 2000) + "eu."),
              HasSubstr("shared references"));
}

/// Run it under the sanitizers too: a crash, a hang or any other exception is the failure.
TEST(JobFiles, FuzzedOnesAreReadOrRefused) {
  const std::vector<std::string> samples{
      pickled_dump(),
      R"({"version": "2.10", "pg_status": {"0": {"last_completed_collective": "1"}}, "entries": [)"
      R"({"profiling_name": "nccl:recv 0<-1", "input_sizes": [[2]]}, {"profiling_name": "nccl:coalesced"}]})",
      R"({"distributedInfo": {"rank": 0}, "traceEvents": [{"ph": "X", "name": "gloo:send", "ts": 1, "dur": 2},)"
      R"({"ph": "X", "name": "record_param_comms", "ts": 1, "dur": 3, "args": {"Collective name": "send"}}]})",
      "[rank1]:[PG 0 Rank 1] Timeout at NCCL work: 7, last enqueued NCCL work: 8, last completed "
      "NCCL work: 6\n"
      "a:1:2 [0] NCCL INFO comm rank 1 nranks 2 - Init START\n[rank1]: KeyError: 1\n"
      "a:1:2 [0] NCCL WARN Got completion from peer 10.0.0.1<1> with status=A(12) hca b\n"};
  std::mt19937 generator(1);
  std::size_t read = 0;
  std::size_t refused = 0;
  for (std::size_t round = 0; round < 8000; ++round) {
    std::string bytes = samples[round % 2 == 0 ? 0 : round / 2 % samples.size()];
    for (std::size_t changes = 1 + generator() % 3; changes > 0; --changes) {
      const std::size_t at = generator() % bytes.size();
      const std::size_t length = 1 + generator() % 8;
      const std::size_t kind = generator() % 3;
      if (kind == 0) bytes[at] = static_cast<char>(generator());
      if (kind == 1) bytes.erase(at, length);
      if (kind == 2) bytes.insert(at, bytes.substr(generator() % bytes.size(), length));
    }
    ++(error_in(bytes) == "no error" ? read : refused);
  }
  EXPECT_GT(read, 800);
  EXPECT_GT(refused, 800);
}

TEST(JobFiles, ADumpsRankIsInItsName) {
  for (const char* path :
       {"a7/nccl_trace_rank_12", "_dump_12", "12.json.gz", "job3-rank-12.try2"}) {
    EXPECT_EQ(rank_in_name(path)->rank, 12) << path;
  }
  EXPECT_EQ(rank_in_name("a/rank_12.gz")->pattern, "rank_#.gz");
  EXPECT_FALSE(rank_in_name("7/dump"));
  EXPECT_FALSE(rank_in_name("dump_1758610505"));
}

}  // namespace
}  // namespace collbench::pytorch
