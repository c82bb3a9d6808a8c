#include <gmock/gmock.h>

#include "collectives/core/files.hpp"
#include "collectives/job/survivor_report.hpp"
#include "reporters/json/json.hpp"
#include "support/scratch_folder.hpp"
#include "tool/io/output_file_sink.hpp"

namespace collbench {

namespace {

class OutputFiles : public testing::Test {
 protected:
  Report saved() const { return parse_json_reports(read_file(json, kMiB)).at(0); }

  const ScratchFolder folder;
  const std::filesystem::path json = folder.path() / "report.json";
  const Outputs outputs{
      {{folder.path() / "report.md", &format_named("markdown")}, {json, &format_named("json")}}};
  const Report running{.results = {{.case_id = "first"}}};
  const Report hung{.status = Status::hung};
  const Report passed{.status = Status::passed, .exit_code = 0};
};

TEST_F(OutputFiles, ARankZeroThatResumesDoesNotOverwriteASurvivorsReport) {
  OutputFileSink leader(outputs);
  OutputFileSink survivor(outputs);
  leader.claim(running);
  survivor.write_early_end(hung);
  leader.update(running);
  EXPECT_EQ(saved().status, Status::hung);
}

TEST_F(OutputFiles, ASurvivorLeavesAReportThatIsTooLargeToFinish) {
  OutputFileSink leader(outputs);
  OutputFileSink survivor(outputs);
  leader.claim(running);
  std::filesystem::resize_file(json, 4 * kGiB);
  EXPECT_FALSE(survivor.read_leader_report());
  EXPECT_THAT(survivor.write_early_end(hung),
              testing::ElementsAre(testing::HasSubstr("stay as rank 0 saved them")));
  EXPECT_EQ(std::filesystem::file_size(json), 4 * kGiB);
}

TEST_F(OutputFiles, TheExcludeFileLeavesOutANameThatSlurmWouldReadAsSeveralHosts) {
  const Outputs listed{.exclude_file = folder.path() / "drain.txt"};
  Report report{.diagnosis = Diagnosis{.drain = {"gpu-1.example"}}};
  EXPECT_THAT(OutputFileSink(listed).write(report), testing::IsEmpty());
  for (const char* name : {"gpu[1-4]", "a,b", "a b", "ALL", "/etc/hosts"}) {
    report.diagnosis = Diagnosis{.drain = {name, "gpu-2.example"}};
    EXPECT_THAT(OutputFileSink(listed).write(report),
                testing::ElementsAre(testing::HasSubstr(name)));
    EXPECT_EQ(read_file(folder.path() / "drain.txt", kMiB), "gpu-2.example\n");
  }
}

TEST_F(OutputFiles, RankZeroUpdatesItsOwnReportUntilAnEarlyEnd) {
  OutputFileSink leader(outputs);
  leader.claim({});
  leader.update(running);
  EXPECT_EQ(saved().results.size(), 1);
  leader.write_early_end(hung);
  leader.write(passed);
  EXPECT_EQ(saved().status, Status::hung);
}

TEST_F(OutputFiles, ASurvivorTellsThisJobsFilesFromAnEarlierOnesWhateverTheirTimes) {
  const auto set_time = [&](int hours) {
    last_write_time(json,
                    std::filesystem::file_time_type::clock::now() + std::chrono::hours(hours));
  };
  OutputFileSink(outputs).write(passed);
  set_time(+1);
  OutputFileSink survivor(outputs);
  EXPECT_FALSE(survivor.read_leader_report());

  OutputFileSink leader(outputs);
  leader.claim(running);
  set_time(-1);
  EXPECT_EQ(survivor.read_leader_report().value_or(Report()).results.size(), 1);
}

class Survivor : public OutputFiles {
 protected:
  static Report after(double duration_s, Report report) {
    report.run.duration_s = duration_s;
    return report;
  }

  /// What is saved once a survivor that has the copy has lost rank 0.
  Report finish(const Report& file, const Report& copy) const {
    OutputFileSink files(outputs);
    OutputFileSink(outputs).write(file);
    const EarlyEnd end{{make_finding(Reason::rank_silent, {{"observer_rank", 1}})}};
    SurvivorReport(
        {}, end, files.encode(copy), [](Report&) {}, files)
        .write_files();
    return saved();
  }
};

TEST_F(Survivor, FinishesTheNewerOfTheFileAndItsCopy) {
  EXPECT_EQ(finish(after(2, running), after(1, {})).results.size(), 1);
  EXPECT_EQ(finish(after(1, {}), after(2, running)).results.size(), 1);
  EXPECT_EQ(saved().status, Status::hung);
}

TEST_F(Survivor, ThatWasCutOffLeavesRankZerosFailureAlone) {
  EXPECT_THAT(finish(after(2, hung), after(1, running)).findings, testing::IsEmpty());
}

TEST_F(Survivor, AddsTheLossOfRankZeroInItsTeardown) {
  const Report slow{.status = Status::slow, .exit_code = 3};
  EXPECT_EQ(finish(after(2, slow), after(2, slow)).status, Status::hung);
  EXPECT_EQ(finish(after(2, passed), after(1, running)).status, Status::hung);
}

TEST_F(OutputFiles, TheSavedReportIsNeverOlderThanTheDrainList) {
  OutputFileSink leader({.files = outputs.files, .exclude_file = folder.path() / "drain"});
  Report report{.diagnosis = Diagnosis()};
  for (const char* host : {"a", "b", "c"}) {
    report.diagnosis->drain.emplace_back(host);
    leader.update(report);
    EXPECT_EQ(saved().diagnosis->drain, report.diagnosis->drain);
  }
}

TEST_F(OutputFiles, BadInputPutsTheEarlierReportBack) {
  OutputFileSink(outputs).write(passed);
  OutputFileSink leader(outputs);
  leader.claim(running);
  EXPECT_EQ(saved().status, Status::incomplete);
  leader.restore();
  EXPECT_EQ(saved().status, Status::passed);
}

}  // namespace

}  // namespace collbench
