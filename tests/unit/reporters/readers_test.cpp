#include <gmock/gmock.h>

#include <random>
#include <set>

#include "collectives/core/text.hpp"
#include "log_samples.hpp"
#include "reporters/json/json.hpp"
#include "support/findings.hpp"

namespace collbench {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

std::string json(Report report) {
  report.run.started_at.reset();
  return render_json({&report, 1});
}

auto has_finding(FindingKind kind) { return Contains(Field(&Finding::kind, kind)); }

TEST(NcclTestsText, GivesTheRunTheRanksAndBothPlacements) {
  const Report report = only(fixture("nccl_tests.log"));
  EXPECT_EQ(report.status, Status::passed);
  EXPECT_EQ(report.run.tool, "nccl-tests");
  EXPECT_EQ(report.run.world_size, 4);
  EXPECT_EQ(report.run.libraries, (Properties{{"nccl", "2.28.9"}}));
  EXPECT_EQ(report.ranks.at(2).host, "gpu2");
  EXPECT_EQ(report.ranks.at(2).gpu, "Example GPU 80GB");
  ASSERT_EQ(report.results.size(), 6U);
  const Result& result = report.results[3];
  EXPECT_EQ(result.case_id, "all_reduce/sum/float32/4194304/in/world");
  EXPECT_EQ(result.time_us.mean, 202);
  EXPECT_EQ(result.time_us.median, std::nullopt);
  EXPECT_EQ(result.busbw_gbytes_s, 31.15);
  EXPECT_EQ(result.timing, "pipelined");
  EXPECT_EQ(result.status, ResultStatus::passed);
}

TEST(Logs, ReadTheSameHoweverTheyWereCaptured) {
  for (const char* name : {"nccl_tests.log", "osu.log", "imb.log"}) {
    const std::string clean = fixture(name);
    std::string utf16 = "\xFF\xFE";
    for (const char letter : clean) utf16.append({letter, '\0'});
    std::vector<std::string> forms{utf16,
                                   "\xEF\xBB\xBF" + clean,
                                   each_line(clean, "", "\r"),
                                   each_line(clean, "\x1B[1;32m", "\x1B[0m"),
                                   replaced(clean, "#", ""),
                                   replaced(clean, "  ", "\t"),
                                   replaced(clean, " ", "\u00A0")};
    for (const char* prefix :
         {"[1,0]<stdout>:", "[prterun-gpu1-77@1,0]<stdout>: ", " 0: ", "[0] ", "gpu1: ", "> ",
          "[default0]:", "Sat Jan 31 09:00:00 2026[1,0]<stdout>:",
          "2026-01-31T09:00:00.123456789Z ",
          "[pod/nccl-0/main] 2026-01-31T09:00:00Z [1,0]<stdout>:", "2026-01-31T09:00:00Z stdout F ",
          "2026-01-31 09:00:00,123 ", "2026-01-31 09:00:00 +0100 ", "worker-1  | "}) {
      forms.push_back(each_line(clean, prefix));
    }
    for (const std::string& form : forms) EXPECT_EQ(json(only(form)), json(only(clean))) << form;
  }
}

TEST(Logs, AreDatedByATimestampThatGivesItsZone) {
  const auto start = [](const char* prefix) {
    return only(each_line(fixture("osu.log"), prefix)).run.started_at;
  };
  for (const char* prefix : {"2026-01-31T09:00:00.5Z ", "2026-01-31T10:00:00+01:00 ",
                             "2026-01-30T23:30:00.25-0930 ", "2026-01-31 10:00:00 +0100 ",
                             "2026-01-31 09:00:00 UTC: ", "[2026-01-31T11:00:00+02:00] "}) {
    EXPECT_EQ(start(prefix), "2026-01-31T09:00:00Z") << prefix;
  }
  EXPECT_EQ(start("2026-01-31 09:00:00 "), std::nullopt);
  EXPECT_EQ(start("2026-02-31T09:00:00Z "), std::nullopt);
}

TEST(NcclTestsText, JoinsARowThatOtherOutputSplit) {
  const std::string clean = fixture("nccl_tests.log");
  const std::string debug = "gpu1:4100:4107 [0] NCCL INFO Connected all rings\n";
  std::vector<std::string> forms{
      replaced(clean, "      -1", "      -1" + debug + debug),
      replaced(clean, "15.73       0", "15.73       0" + debug),
      replaced(clean, "15.57       0", "15.57       0" + debug),
      replaced(clean, "      -1", "      -1\n" + debug + "\n"),
      replaced(clean, "     4194304       1048576", debug + "     4194304       1048576")};
  for (const std::string tag : {"[1,0]<stdout>:", "[0] ", "0: "}) {
    forms.push_back(replaced(replaced(each_line(clean, tag), "      -1", "      -1" + tag),
                             "31.46       0", "31.46       0" + tag));
  }
  for (const std::string& form : forms) EXPECT_EQ(json(only(form)), json(only(clean))) << form;

  const std::string numbered = replaced(forms[1], "gpu1", "7f3a");
  EXPECT_EQ(only(numbered).status, Status::passed) << "a host's first digit is no wrong element";
}

TEST(NcclTestsText, ReadsOldAndOptionalColumns) {
  const auto first = [](std::string_view text) { return only(text, {.ranks = 8}).results.at(0); };
  EXPECT_EQ(first("4096 1024 float sum 30.0 1.00 1.75 2e-07 30.0 1.00 1.75 2e-07").case_id,
            "all_reduce/sum/float32/4096/out/world");
  EXPECT_EQ(first("4096 1024 float sum 30.0 1.00 1.75 2e-07 30.0 1.00 1.75 2e-07").status,
            ResultStatus::passed);
  EXPECT_EQ(first("4096 1024 float sum 30.0 1.00 1.75 5e-01 30.0 1.00 1.75 0e+00").status,
            ResultStatus::wrong);
  EXPECT_EQ(first("4096 1024 float 2 30.0 1.00 1.00 N/A 30.0 1.00 1.00 N/A").case_id,
            "broadcast/float32/4096/out/world/root=2");
  EXPECT_EQ(first("4096 128 float 43014 1.00 0.88 N/A 43015 1.00 0.88 N/A").time_us.mean, 43014);
  EXPECT_EQ(first("4096 256 half avg -1 1.8e+07 1.00 0.88 0 1.8e+07 1.00 0.88 0").case_id,
            "reduce_scatter/mean/float16/4096/out/world");

  const Report per_iteration = only(
      "4096 1024 float sum -1 30.0 1.00 1.75 0 29.0 33.0 33.0 2.5 31.0 1.00 1.75 0 29.0 33.0 33.0 "
      "2.5 "
      "2026-01-31 09:00:00");
  EXPECT_EQ(per_iteration.results.at(1).time_us.mean, 31);
  EXPECT_EQ(per_iteration.results.at(1).status, ResultStatus::passed);

  const Report rccl = only(
      "# Collective test starting: all_reduce_perf\nrccl-tests: Version develop:1234567\n"
      "RCCL version : 2.27.7-HEAD:0d2c\n# in-place\n# size count type redop root time algbw busbw "
      "#wrong\n"
      "4096 1024 float sum -1 30.0 1.00 1.75 0 RING LL 4\n# Out of bounds values : 0 OK\n");
  EXPECT_EQ(rccl.run.tool, "rccl-tests");
  EXPECT_EQ(rccl.run.libraries, (Properties{{"rccl", "2.27.7"}}));
  EXPECT_THAT(ids(rccl), ElementsAre("all_reduce/sum/float32/4096/in/world"));

  const Report enqueue = only(replaced(fixture("nccl_tests.log"), "   time", "cputime"));
  EXPECT_EQ(enqueue.results.at(0).time_us.mean, std::nullopt);
}

TEST(NcclTestsText, ChoosesColumnsByTheirHeading) {
  const Report report = only(
      "# size count type redop root time jitter busbw algbw #wrong time jitter busbw algbw #wrong\n"
      "4096 1024 float sum -1 30.0 5.00 1.75 1.00 0 31.0 6.00 1.70 0.97 0\n"
      "# Out of bounds values : 0 OK\n");
  EXPECT_EQ(report.status, Status::passed);
  EXPECT_EQ(report.results.at(0).algbw_gbytes_s, 1);
  EXPECT_EQ(report.results.at(1).time_us.mean, 31);
  EXPECT_EQ(report.results.at(1).busbw_gbytes_s, 1.7);
}

TEST(NcclTestsText, ReadsHeadingsThatWereEdited) {
  const std::string log = fixture("nccl_tests.log");
  const Report report = only(replaced(replaced(log, " time ", " time(us) "), "#wrong", "\\#wrong"));
  EXPECT_EQ(report.results.at(1).time_us.mean, 101.0);
  EXPECT_EQ(report.results.at(1).status, ResultStatus::passed);

  const Report unknown = only(replaced(log, "time   algbw   busbw", "t_us algbw_gbs busbw_gbs"));
  EXPECT_EQ(unknown.status, Status::failed);
  EXPECT_THAT(unknown.findings, Contains(has_reason(Reason::log_unknown_table)));
}

TEST(NcclTestsText, LeavesUnknownWhatItDoesNotSay) {
  const std::string row = "4096 128 float 30.0 1.00 0.88 N/A 30.0 1.00 0.88 N/A\n";
  const Report bare = only(row);
  EXPECT_EQ(bare.results.at(0).key.collective, "unknown");
  EXPECT_EQ(bare.results.at(0).status, ResultStatus::unchecked);
  EXPECT_EQ(bare.results.at(0).timing, std::nullopt);
  EXPECT_EQ(bare.run.world_size, std::nullopt);
  EXPECT_EQ(bare.status, Status::incomplete);

  const Report told = only(row, {.collective = "all_gather", .ranks = 8, .complete = true});
  EXPECT_EQ(told.results.at(0).case_id, "all_gather/float32/4096/out/world");
  EXPECT_EQ(told.results.at(0).group_size, 8);
  EXPECT_EQ(told.status, Status::passed);
  EXPECT_EQ(only("$ mpirun ./build/alltoall_perf -b 4K\n" + row).results.at(0).key.collective,
            "all_to_all");
  EXPECT_EQ(only(fixture("nccl_tests.log"), {.collective = "reduce", .ranks = 8}).run.world_size,
            4);
}

TEST(NcclTestsText, AveragesRepeatedSweepsAndDropsEmptyRows) {
  const Report report = only(
      "0 0 float sum -1 1.0 0.00 0.00 0 1.0 0.00 0.00 0\n"
      "8 2 float sum -1 10.0 6.00 9.00 0 10.0 6.00 9.00 0\n"
      "8 2 float sum -1 30.0 2.00 3.00 0 30.0 2.00 3.00 7\n");
  ASSERT_EQ(report.results.size(), 2U);
  EXPECT_EQ(report.results[0].time_us.mean, 20);
  EXPECT_EQ(report.results[0].time_us.max, 30);
  EXPECT_EQ(report.results[0].samples, 2U);
  EXPECT_NEAR(report.results[0].algbw_gbytes_s.value_or(0), 3, 1e-9);
  EXPECT_EQ(report.results[1].wrong_elements, 7U);
  EXPECT_EQ(report.status, Status::wrong);
}

TEST(NcclTestsText, NamesTheGroupsOfASplit) {
  std::string text = replaced(fixture("nccl_tests.log"), "Rank  1 Group  0", "Rank  1 Group  1");
  text = replaced(text, "Rank  3 Group  0", "Rank  3 Group  1");
  EXPECT_EQ(only(text).results.at(0).key.layout, "stride:2");
  EXPECT_EQ(only(text).results.at(0).group_size, 2);
}

TEST(Logs, AFailureIsNeverAPass) {
  const std::string clean = fixture("nccl_tests.log");
  const std::string started = up_to(clean, "   600.00");
  EXPECT_EQ(only(replaced(clean, "31.46       0", "31.46   1e+06")).status, Status::wrong);
  EXPECT_EQ(only(replaced(clean, "0 OK", "2 FAILED")).status, Status::wrong);
  EXPECT_EQ(only(replaced(clean, "29.5633", "29.5633 FAILED")).status, Status::slow);
  EXPECT_EQ(only(started + "gpu1: Test timeout (10s) common.cu:523\n").status, Status::hung);
  EXPECT_EQ(only(started + "gpu2: Test CUDA failure common.cu:9 'out of memory'\n").status,
            Status::failed);
  EXPECT_EQ(only(started + "\nsrun: error: gpu2: task 1: Killed\n", {.complete = true}).status,
            Status::failed);
  EXPECT_EQ(parse_reports(clean + "srun: error: gpu2: task 1: Killed\n").back().status,
            Status::failed);

  const std::string osu = fixture("osu.log");
  EXPECT_EQ(only(replaced(osu, "4.50        1000              Pass", "4.50 1000 Fail")).status,
            Status::wrong);
  EXPECT_EQ(only(osu + "mpirun noticed that process rank 1 exited on signal 9 (Killed).\n").status,
            Status::failed);
  EXPECT_EQ(only(up_to(osu, "3.50")).status, Status::incomplete);
  EXPECT_EQ(only("# Size Avg Latency(us)\n4 5.47\n8 5.8").status, Status::incomplete);
  EXPECT_EQ(only("# Size Avg Latency(us)\n4 5.47\n8 5.89").status, Status::passed);
}

TEST(Logs, OneThatIsCutAnywhereBeforeItsEndDoesNotPass) {
  for (const auto& [name, end] :
       {std::pair("nccl_tests.log", "K\n"), std::pair("imb.log", "inalize"),
        std::pair("nccl_tests.json", "},\"average")}) {
    const std::string text = up_to(fixture(name), end);
    std::size_t read = 0;
    for (std::size_t length = 0; length <= text.size(); ++length) {
      try {
        ASSERT_EQ(only(text.substr(0, length)).status, Status::incomplete) << name << length;
        ++read;
      } catch (const UsageError&) {
        ASSERT_LT(length, text.size() / 4) << name;
      }
    }
    EXPECT_GT(read, text.size() / 2);
  }
}

TEST(NcclTestsText, KeepsSeveralTestsApart) {
  const std::string clean = fixture("nccl_tests.log");
  const std::string opening = up_to(clean, "     1048576");
  const auto reports =
      parse_reports(opening + "gpu1: Test NCCL failure common.cu:401 'remote process exited'\n" +
                    opening + replaced(clean, "all_reduce_perf", "sendrecv_perf"));
  ASSERT_EQ(reports.size(), 3U);
  EXPECT_EQ(reports[0].status, Status::failed);
  EXPECT_THAT(evidence_as<std::string>(reports[0].findings.at(0).evidence, "error"),
              HasSubstr("remote process exited"));
  EXPECT_EQ(reports[1].status, Status::incomplete);
  EXPECT_EQ(reports[2].status, Status::passed);
  EXPECT_EQ(reports[2].results.at(0).case_id, "send_recv/float32/1048576/out/world");
  EXPECT_EQ(parse_reports(clean + fixture("osu.log") + fixture("imb.log") + clean).size(), 4U);
}

TEST(NcclTestsText, SeesTwoWorldsHoweverTheyInterleave) {
  const std::string text = fixture("nccl_tests.log");
  const std::vector<std::string_view> lines = split(text, '\n');
  for (std::size_t lag = 0; lag < 16; ++lag) {
    std::string mixed;
    for (std::size_t i = 0; i < lines.size() + lag; ++i) {
      if (i < lines.size()) mixed += fmt::format("{}\n", lines[i]);
      if (i >= lag) mixed += fmt::format("{}\n", lines[i - lag]);
    }
    ASSERT_THAT(only(mixed).findings, has_finding(FindingKind::launcher_mismatch)) << lag;
  }
  EXPECT_EQ(only(each_line(text, "[1,1]<stdout>:")).status, Status::failed);
}

TEST(NcclTestsText, ARepeatedFooterAloneIsNoSecondWorld) {
  const std::string clean = fixture("nccl_tests.log");
  const std::string footer = "# Out of bounds values : 0 OK\n";
  EXPECT_EQ(json(only(clean + "Summary:\n" + footer)), json(only(clean)));
  EXPECT_EQ(only(clean + replaced(footer, "0 OK", "1 FAILED")).status, Status::wrong);

  const std::string row = "4096 1024 float sum -1 30.0 1.00 1.75 0 30.0 1.00 1.75 0\n";
  EXPECT_EQ(only(row + footer + footer).status, Status::passed);
  const std::vector texts{row + row + footer + footer, clean + "1: " + footer};
  for (const std::string& text : texts) {
    EXPECT_THAT(only(text).findings, has_finding(FindingKind::launcher_mismatch)) << text;
  }
}

TEST(RcclTestsJson, GivesEachRowAndCountsGpus) {
  const std::string text = fixture("rccl_tests.json");
  const Report report = only(text);
  EXPECT_EQ(report.status, Status::passed);
  EXPECT_EQ(report.run.tool, "rccl-tests");
  EXPECT_EQ(report.run.world_size, 8) << "two processes of four GPUs";
  EXPECT_THAT(ids(report), ElementsAre("all_gather/float16/65536/out/world",
                                       "all_gather/float16/65536/in/world"));
  EXPECT_EQ(report.results.at(0).time_us.mean, 32);
  EXPECT_EQ(report.results.at(0).busbw_gbytes_s, 1.792);
  EXPECT_EQ(report.results.at(1).status, ResultStatus::unchecked);
  EXPECT_EQ(only(replaced(text, R"("ranks":2)", R"("gpus":4)")).run.world_size, 4);

  EXPECT_EQ(only(replaced(text, R"("wrong":"0")", R"("wrong":"12")")).status, Status::wrong);
  EXPECT_EQ(only(up_to(text, "N/A")).status, Status::incomplete);
  EXPECT_EQ(only(replaced(text, "32.000000", "nan")).status, Status::incomplete);
  EXPECT_EQ(only(replaced(text, "AllGather", "")).results.at(0).key.collective, "unknown");
  EXPECT_THROW(parse_reports(up_to(text, "algBw")), UsageError);
}

TEST(SavedReports, AStartWithAnOffsetBecomesUtc) {
  Report report = only(fixture("osu.log"));
  report.run.started_at = "2026-02-01T01:00:00+09:00";
  EXPECT_EQ(only(render_json({&report, 1})).run.started_at, "2026-01-31T16:00:00Z");
}

TEST(NcclTestsJson, LeavesOutALoginButKeepsAPartitionKey) {
  const std::string more = R"("NCCL_ALGO=Ring", "NCCL_IB_PKEY=1", "NCCL_SINK=https://me:pw@sink")";
  const Report report = only(replaced(fixture("nccl_tests.json"), R"("NCCL_ALGO=Ring")", more));
  EXPECT_EQ(report.run.variables, (Properties{{"NCCL_ALGO", "Ring"}, {"NCCL_IB_PKEY", "1"}}));
}

TEST(NcclTestsJson, GivesEveryRankAndNoSecret) {
  const std::string text = fixture("nccl_tests.json");
  const Report report = only(text);
  EXPECT_EQ(report.status, Status::passed);
  EXPECT_EQ(report.run.world_size, 4);
  EXPECT_EQ(report.ranks.at(3).host, "gpu2");
  EXPECT_EQ(report.run.variables, (Properties{{"NCCL_ALGO", "Ring"}}));
  EXPECT_THAT(ids(report), ElementsAre("broadcast/float16/1048576/out/world/root=1",
                                       "broadcast/float16/1048576/in/world/root=1"));
  EXPECT_EQ(report.results.at(0).time_us.mean, 50);
  EXPECT_EQ(report.results.at(1).status, ResultStatus::unchecked);
  EXPECT_EQ(json(only(replaced(text, "1048576", "1048576.0"))), json(report));
  EXPECT_EQ(only(replaced(text, "0.000000}", "3.000000}")).status, Status::wrong);
}

TEST(Osu, TurnsOneRanksPartIntoTheWholeSize) {
  const Report report = only(fixture("osu.log"), {.ranks = 4});
  EXPECT_THAT(ids(report), ElementsAre("all_gather/float32/4096/out/world",
                                       "all_gather/float32/16384/out/world"));
  EXPECT_EQ(report.results.at(0).timing, "isolated");
  EXPECT_NEAR(report.results.at(0).busbw_gbytes_s.value_or(0), 1.536, 1e-9);

  const Report unknown = only(fixture("osu.log"));
  EXPECT_EQ(unknown.results.at(0).algbw_gbytes_s, std::nullopt);
  EXPECT_THAT(unknown.findings.at(0), has_reason(Reason::log_lacks_rank_count));
  EXPECT_THAT(ids(only("# OSU MPI Barrier Latency Test v5.4\n# Avg Latency(us)\n   9.25\n")),
              ElementsAre("barrier/world"));
  EXPECT_THAT(ids(only("# OSU MPI All-to-All Personalized Exchange Latency Test\n# Size Avg "
                       "Latency(us)\n8 1.00\n",
                       {.ranks = 2})),
              ElementsAre("all_to_all/16/out/world"));
}

TEST(Imb, ReadsEveryBenchmarkOfALaunch) {
  const Report report = only(fixture("imb.log"));
  EXPECT_EQ(report.status, Status::passed);
  EXPECT_EQ(report.run.world_size, 4);
  EXPECT_THAT(ids(report),
              ElementsAre("all_reduce/sum/float32/1024/out/first:2",
                          "reduce_scatter/sum/float32/4096/out/world",
                          "reduce_scatter/sum/float32/8192/out/world", "barrier/world"));
  EXPECT_EQ(report.results.at(0).time_us.mean, 2);
  EXPECT_EQ(report.results.at(2).status, ResultStatus::skipped);
  EXPECT_EQ(only(replaced(fixture("imb.log"), "2021.11", "2018")).results.at(1).key.bytes, 1024U);
}

TEST(Logs, OtherTextIsRefused) {
  for (const char* text : {"", "hello\n", "1 2 3\n4 5 6\n", "{}", "{\"nccl_version\": 1,, }"}) {
    EXPECT_THROW(parse_reports(text), UsageError) << text;
  }
}

TEST(Logs, DamagedOnesGiveAValidReportOrAnError) {
  const std::vector<std::string> seeds{fixture("nccl_tests.log"), fixture("nccl_tests.json"),
                                       fixture("osu.log"), fixture("imb.log"),
                                       fixture("rccl_tests.json")};
  const std::vector<std::string> pieces{
      "\n",         " ",  "-1", "nan", "1e308", "1e-320", "18446744073709551615",
      "2147483647", "[",  "]",  ":",   "\x1B[", "\xFF",   "<stdout>:",
      "{",          "\"", "0"};
  std::mt19937 random(7);
  const auto any = [&](const std::vector<std::string>& all) { return all[random() % all.size()]; };
  int read = 0;
  for (int round = 0; round < 4000; ++round) {
    std::string text = any(seeds);
    for (auto edits = random() % 8; edits-- > 0;) {
      const std::string other = any(seeds);
      const std::string patch =
          random() % 3 == 0 ? other.substr(random() % other.size(), random() % 200) : any(pieces);
      text.replace(random() % text.size(), random() % 12, patch);
    }
    std::vector<Report> reports;
    try {
      reports = parse_reports(text, {.ranks = round % 2 == 0 ? std::optional(4) : std::nullopt});
    } catch (const UsageError&) {
      continue;
    }
    ++read;
    for (const Report& report : reports) {
      const std::vector<std::string> all = ids(report);
      ASSERT_EQ(std::set(all.begin(), all.end()).size(), all.size()) << text;
      ASSERT_EQ(report.status == Status::passed, report.exit_code == 0) << text;
      ASSERT_FALSE(report.status == Status::passed && all.empty()) << text;
    }
    ASSERT_NO_THROW(parse_json_reports(render_json(reports))) << text;
  }
  EXPECT_GT(read, 2000);
}

}  // namespace
}  // namespace collbench
