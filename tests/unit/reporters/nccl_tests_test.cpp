#include "reporters/writers/nccl_tests.hpp"

#include <gmock/gmock.h>

#include "reporters/readers/read.hpp"

namespace collbench {
namespace {

using testing::HasSubstr;
using testing::Not;

const NcclTest kTest{.program = "all_reduce_perf"};

Report run_with(ResultStatus in_place_status, double time_us = 100) {
  Report report{.run = {.backend = "nccl"}};
  for (int rank = 0; rank < 4; ++rank) report.ranks.push_back({rank, "gpu1"});
  for (const bool in_place : {false, true}) {
    const CaseKey key{.collective = "all_reduce",
                      .op = "product",
                      .dtype = "float64",
                      .bytes = 1000000,
                      .in_place = in_place};
    Result result{.case_id = case_id(key),
                  .key = key,
                  .count = 125000,
                  .group_size = 4,
                  .status = in_place ? in_place_status : ResultStatus::passed};
    if (result.status != ResultStatus::hung) result.rank_means_us = RankMeans{.mean = time_us};
    report.results.push_back(result);
  }
  set_status(report);
  return report;
}

std::string table(const Report& report) {
  return nccl_tests_opening(kTest, report) + nccl_tests_row(kTest, report, 0) +
         nccl_tests_row(kTest, report, 1) + nccl_tests_closing(kTest, report);
}

TEST(NcclTestsTable, KeepsItsColumnsAtAnyMagnitude) {
  EXPECT_THAT(table(run_with(ResultStatus::passed)),
              HasSubstr("\n     1000000        125000    double    prod      -1   100.00   10.00   "
                        "15.00       0   100.00   10.00   15.00       0\n"));
  EXPECT_THAT(table(run_with(ResultStatus::passed, 1.8e7)), HasSubstr("-1  1.8e+07    0.00"));
  EXPECT_THAT(table(run_with(ResultStatus::passed, 0.5)), HasSubstr("-1     0.50  2000.0  3000.0"));
}

TEST(NcclTestsTable, AFailedRunNeverSaysOk) {
  for (const ResultStatus status :
       {ResultStatus::wrong, ResultStatus::hung, ResultStatus::failed}) {
    const Report report = run_with(status);
    EXPECT_THAT(table(report), Not(HasSubstr("OK")));
    EXPECT_EQ(parse_reports(table(report)).at(0).status, report.status);
  }
}

}  // namespace
}  // namespace collbench
