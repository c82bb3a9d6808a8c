#include <gmock/gmock.h>

#include "log_samples.hpp"
#include "support/findings.hpp"

namespace collbench {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Optional;

constexpr std::string_view kLatency = "# Size Latency (us)\n64 2.00\n";

std::string osu(std::string_view title, std::string_view rest = kLatency) {
  return fmt::format("# OSU {} Test v7.4\n{}", title, rest);
}

std::string imb(std::string_view part, std::string_view rest) {
  return fmt::format(
      "# Intel(R) MPI Benchmarks 2021.11, {} part\n{}# All processes entering MPI_Finalize\n", part,
      rest);
}

std::string imb_table(std::string_view name, std::string_view settings = "",
                      std::string_view time = "2.00") {
  return fmt::format(
      "# Benchmarking {}\n# #processes = 2\n{}#bytes #repetitions t[usec] Mbytes/sec\n"
      "64 10 {} 32.00\n",
      name, settings, time);
}

std::string first_id(std::string_view text) { return only(text).results.at(0).case_id; }

auto bandwidth(double gbytes_s) {
  return testing::Field(&Result::algbw_gbytes_s, Optional(DoubleNear(gbytes_s, 1e-9)));
}

TEST(Osu, TakesTheBandwidthAndNotAPercentile) {
  for (const char* table :
       {"# Size Bandwidth (MB/s) P50 Tail BW(MB/s) P99 Tail BW(MB/s)\n4096 700.00 800.00 900.00\n",
        "# Size P99 Tail BW(MB/s) Validation Bandwidth (MB/s)\n4096 900.00 Pass 700.00\n"}) {
    EXPECT_THAT(only(osu("MPI Bandwidth", table)).results, ElementsAre(bandwidth(0.7))) << table;
  }
}

TEST(Osu, ReadsRowsThatLackOnlyThePercentiles) {
  const std::string text =
      osu("MPI Multi Latency", "# Size Avg Latency(us) P50 Tail Lat(us)\n8 3.00");
  EXPECT_EQ(only(text + "\n").status, Status::passed);
  EXPECT_EQ(only(text).status, Status::incomplete);
}

TEST(Osu, ReadsTheBandwidthThatTheFanBenchmarksCallALatency) {
  const Report report = only(osu("MPI Bandwidth", "# Size Avg Latency(us)\n4096 700.00\n"));
  EXPECT_THAT(ids(report), ElementsAre("fan_bandwidth/4096/out/world"));
  EXPECT_THAT(report.results, ElementsAre(bandwidth(0.7)));
}

TEST(Osu, RowsUnderAnUnknownHeadingStayOutOfTheTableAbove) {
  const Report report = only(osu("MPI Latency") + "# Size Bandwidth (GB/s)\n64 8.00\n");
  EXPECT_EQ(report.results.at(0).time_us.mean, 2.0);
  EXPECT_THAT(report.findings, Contains(has_reason(Reason::log_unknown_table)));
}

TEST(Osu, CountsARowWhoseFigureIsNoTime) {
  for (const char* row : {"128 nan\n", "128 -nan\n", "128 inf\n"}) {
    EXPECT_THAT(only(osu("MPI Latency") + row).findings,
                Contains(has_reason(Reason::log_broken_rows)))
        << row;
  }
}

TEST(Osu, KeepsDifferentBenchmarksApart) {
  for (const auto& [title, name] : std::vector<std::pair<std::string, std::string>>{
           {"MPI Latency", "latency"},
           {"MPI Bi-Directional Bandwidth", "bi-directional_bandwidth"},
           {"MPI Non-blocking Allreduce Latency", "non-blocking_allreduce"},
           {"MPI_Put-CUDA Latency", "put_latency"},
           {"MPI_Get latency", "get_latency"},
           {"MPI_Get Bandwidth", "get_bandwidth"},
           {"OpenSHMEM Broadcast Latency", "openshmem_broadcast"},
           {"UPC Broadcast Latency", "upc_broadcast"}}) {
    EXPECT_EQ(first_id(osu(title)), name + "/64/out/world");
  }
  const std::string all_to_all = osu("MPI All-to-Allw Personalized Exchange Latency");
  EXPECT_NE(first_id("Time took to create topology graph:9.00 us.\n" + all_to_all),
            first_id(all_to_all));
}

TEST(Osu, KeepsModesApart) {
  const std::string window =
      "# Window creation: MPI_Win_create\n# Synchronization: MPI_Win_lock/unlock\n";
  EXPECT_EQ(first_id(osu("MPI_Put Latency", window + std::string(kLatency))),
            "put_latency/64/out/world/mode=create+lock_unlock");
  const std::string threads = "# Number of Sender threads: 1\n# Number of Receiver threads: 2\n" +
                              osu("MPI Multi-threaded Latency");
  EXPECT_EQ(first_id(threads), "multi-threaded/64/out/world");
  EXPECT_EQ(first_id(replaced(threads, ": 1", ": 4")),
            "multi-threaded/64/out/world/mode=4_sender_threads");
  EXPECT_EQ(first_id(osu("MPI Latency", "# Size Avg Latency(us) Transmit Size\n64 2.00 32\n")),
            "latency/32/out/world/mode=derived_type");
  EXPECT_EQ(first_id(osu("OpenSHMEM Atomic Operation Rate",
                         "# Operation Million ops/s Latency (us)\nshmem_int_add 0.50 2.00\n")),
            "openshmem_atomic_operation_rate/out/world/mode=shmem_int_add");
}

TEST(Osu, ReadsTheBandwidthOfSeveralPairs) {
  const std::string title = "MPI Multiple Bandwidth / Message Rate";
  const std::string text = osu(title,
                               "# [ pairs: 3 ] [ window size: 16 ]\n# Size MB/s Messages/s\n"
                               "1 0.00 4000.00\n4096 4096.00 1000000.00\n");
  const Report report = only(text);
  EXPECT_EQ(report.results.at(0).time_us.mean, 250);
  EXPECT_THAT(report.results.at(1), bandwidth(4.096));
  EXPECT_EQ(report.results.at(1).key.mode, "3_pairs+window_16");
  EXPECT_EQ(report.results.at(1).group_size, 6);
  EXPECT_EQ(ids(only(replaced(text, "#", ""))), ids(report));

  const Report varied =
      only(osu(title,
               "# [ pairs: 1 ] [ window size: varied ]\n#  1  2\n64 100.00 200.00\n"
               "# Message Rate Profile\n#  1  2\n64 1562500.00 3125000.00\n"));
  EXPECT_THAT(varied.results, ElementsAre(bandwidth(0.1), bandwidth(0.2)));
  EXPECT_EQ(varied.results.at(1).key.mode, "1_pair+window_2");
  EXPECT_THAT(varied.findings, IsEmpty());
}

TEST(Osu, TellsTheKindOfMemory) {
  const auto memory = [](const std::string& text) { return only(text).results.at(0).memory; };
  EXPECT_EQ(memory(osu("MPI Latency")), "host");
  EXPECT_EQ(memory(osu("MPI-CUDA Latency")), "GPU");
  EXPECT_EQ(memory(osu("NCCL Latency")), "GPU");
  EXPECT_EQ(memory(std::string(kLatency)), std::nullopt);
  const std::string ends = "# Send Buffer on DEVICE (D) and Receive Buffer on HOST (H)\n";
  const std::string mixed = osu("MPI-CUDA Latency", ends + std::string(kLatency));
  EXPECT_EQ(memory(mixed), "GPU to host");
  EXPECT_EQ(memory(replaced(mixed, "DEVICE (D)", "HOST (H)")), "host");

  EXPECT_EQ(first_id(mixed), "latency/64/out/world");
  const auto both = parse_reports(osu("MPI Latency") + mixed);
  EXPECT_THAT(ids(both.at(0)), ElementsAre("latency/64/out/world"));
  EXPECT_THAT(ids(both.at(1)), ElementsAre("latency/64/out/world/mode=gpu_to_host"));
}

TEST(Osu, ReadsTheValidationOfAtomics) {
  const std::string text =
      osu("MPI_Accumulate latency", "# Size Latency (us) Validation\n4 2.00 passed\n");
  EXPECT_EQ(only(text).results.at(0).status, ResultStatus::passed);
  EXPECT_EQ(only(replaced(text, "passed", "skipped")).results.at(0).status,
            ResultStatus::unchecked);
  EXPECT_EQ(only(replaced(text, "passed", "failed")).status, Status::wrong);
  EXPECT_EQ(
      only(text + "FAILED: MPI_SUM on MPI_INT had 1 of 2 tests fail data validation.\n").status,
      Status::wrong);
}

TEST(Osu, ReadsTheStartUpBenchmarks) {
  const Report report = only(osu("MPI Hello World", "This is a test with 4 processes\n") +
                             osu("MPI Init", "nprocs: 4, min: 20 ms, max: 40 ms, avg: 30 ms\n"));
  EXPECT_EQ(report.status, Status::passed);
  EXPECT_EQ(report.run.world_size, 4);
  EXPECT_THAT(ids(report), ElementsAre("init/world"));
  EXPECT_EQ(report.results.at(0).time_us.mean, 30000);
}

TEST(Imb, KeepsModesApart) {
  const auto both_modes = [](std::string_view part) {
    return only(imb(part, imb_table("Accumulate", "# MODE: AGGREGATE\n") +
                              imb_table("Accumulate", "# MODE: NON-AGGREGATE\n", "90.00")));
  };
  const Report rma = both_modes("MPI-RMA");
  EXPECT_THAT(ids(rma), ElementsAre("accumulate/64/out/world/mode=aggregate",
                                    "accumulate/64/out/world/mode=non_aggregate"));
  EXPECT_EQ(rma.results.at(0).time_us.mean, 2);
  EXPECT_EQ(rma.results.at(1).time_us.mean, 90);
  EXPECT_EQ(both_modes("MPI-2").results.at(0).key.mode, "ext+aggregate");
  EXPECT_EQ(both_modes("MPI-IO").results.at(0).key.mode, std::nullopt);
}

TEST(Imb, KeepsGroupsApart) {
  const Report report = only(imb("MPI-1",
                                 "# Benchmarking Multi-Barrier\n"
                                 "# ( 2 groups of 2 processes each running simultaneous )\n"
                                 "# Group 0: 0 1\n# Group 1: 2 3\n"
                                 "Group #repetitions t_min[usec] t_max[usec] t_avg[usec]\n"
                                 "0 10 1.00 3.00 2.00\n1 10 7.00 9.00 8.00\n"));
  EXPECT_THAT(ids(report),
              ElementsAre("barrier/block:2/mode=group_0", "barrier/block:2/mode=group_1"));
}

TEST(Imb, ReadsTablesThatHaveNoTime) {
  const Report report = only(imb("MPI-1",
                                 "# Benchmarking Biband\n# #processes = 2\n"
                                 "#bytes #repetitions Mbytes/sec Msg/sec\n"
                                 "0 10 0.00 900000\n512 10 256.00 500000\n" +
                                     imb_table("PingPong")));
  EXPECT_EQ(report.status, Status::passed);
  EXPECT_THAT(ids(report), ElementsAre("biband/512/out/world", "pingpong/64/out/world"));
  EXPECT_THAT(report.results.at(0), bandwidth(0.256));
}

TEST(Imb, ReadsTitlesWithAGridOrARankOrder) {
  EXPECT_THAT(ids(only(imb("IMB-P2P", imb_table("PingPong") + imb_table("Stencil2D (1 x 2)")))),
              ElementsAre("pingpong/64/out/world", "stencil2d/64/out/world"));
  const Report mapped = only(imb(
      "MPI-1", replaced(imb_table("PingPong"), "= 2\n", "= 2; rank order (rowwise):\n# 0 1\n")));
  EXPECT_EQ(mapped.run.world_size, 2);
  EXPECT_THAT(mapped.findings, IsEmpty());
}

TEST(Imb, ItsThreadedPartHasNoFooter) {
  const std::string table =
      replaced(imb_table("UniBandMT", "# window_size = 8\n"), "= 2", "= 2 (threads: 4)");
  const std::string text = up_to(imb("MT", table), "# All");
  EXPECT_EQ(only(text).status, Status::passed);
  EXPECT_EQ(only(text).results.at(0).key.mode, "4_threads+window_8");
  EXPECT_EQ(only(up_to(text, "32.00")).status, Status::incomplete);
  EXPECT_EQ(only(text + "CHECK FAILURES: rank 1: 3\n").status, Status::wrong);
}

TEST(Imb, TellsTheKindOfMemoryFromItsCommandLine) {
  const auto memory = [](const std::string& command) {
    return only(imb("MPI-1", command + imb_table("PingPong"))).results.at(0).memory;
  };
  EXPECT_EQ(memory("# ./IMB-MPI1 PingPong\n"), "host");
  EXPECT_EQ(memory("# ./IMB-MPI1-GPU PingPong\n"), "GPU");
  EXPECT_EQ(memory("# ./IMB-MPI1-GPU -mem_alloc_type cpu PingPong\n"), "host");
}

TEST(Logs, ATableThatIsNotUnderstoodIsNamed) {
  const std::string table =
      "bytes iterations peak average\n64 1000 11.50 11.25\n128 1000 12.50 12.25\n";
  const auto names_it =
      Contains(AllOf(has_reason(Reason::log_unknown_table), has_evidence("row_count", 2),
                     has_evidence("row", "64 1000 11.50 11.25")));
  for (const std::string& known :
       {osu("MPI Latency"), fixture("imb.log"), fixture("nccl_tests.log")}) {
    for (const std::string& text : {known + table, table + known}) {
      EXPECT_THAT(only(text).findings, names_it) << text;
      EXPECT_EQ(ids(only(text)), ids(only(known)));
      EXPECT_EQ(only(text).status, Status::passed);
    }
  }
  for (const char* heading : {"# Size Jitter(us)\n", "# Size Latency(ns)\n"}) {
    const Report alone = only(osu("MPI Latency", fmt::format("{}64 2.00\n", heading)));
    EXPECT_EQ(alone.status, Status::failed);
    EXPECT_THAT(alone.findings, Contains(has_reason(Reason::log_unknown_table)));
  }
}

}  // namespace
}  // namespace collbench
