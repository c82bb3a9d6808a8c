#include "collectives/launch/launcher.hpp"

#include <gtest/gtest.h>

#include <map>

#include "collectives/core/errors.hpp"

namespace collbench {
namespace {

using Variables = std::map<std::string, std::string>;

Launch launched(const Variables& variables) {
  return detect_launch([&](const char* name) {
    return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
  });
}

Variables slurm_step(const std::string& step) {
  return {{"SLURM_PROCID", "5"},         {"SLURM_STEP_NUM_TASKS", "16"},
          {"SLURM_STEP_NUM_NODES", "2"}, {"SLURM_JOB_ID", "77"},
          {"SLURM_STEP_ID", step},       {"SLURM_STEP_NODELIST", "gpu[07-08]"}};
}

TEST(Launchers, ABatchScriptAndAnInteractiveShellAreNoLaunch) {
  EXPECT_EQ(launched({{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "8"}}).launcher, Launcher::none);
  Variables shell = slurm_step("0");
  shell["SLURM_PTY_PORT"] = "4000";
  shell["SLURM_PROCID"] = "0";
  shell["SLURM_STEP_NUM_TASKS"] = "1";
  EXPECT_EQ(launched(shell).launcher, Launcher::none);
}

TEST(Launchers, SlurmStepsMeetAtTheirFirstHostOnPortsOfTheirOwn) {
  const Launch launch = launched(slurm_step("0"));
  EXPECT_EQ(launch.rank, 5);
  EXPECT_EQ(launch.master_host, "gpu07");
  EXPECT_NE(launch.master_port, launched(slurm_step("1")).master_port);
  EXPECT_EQ(first_slurm_host("r[1,3]n[05-09],b"), "r1n05");
  EXPECT_EQ(first_slurm_host("a-1,b[2-3]"), "a-1");
}

TEST(Launchers, TheInnermostLauncherCountsAndLocalRanksMultiplyIt) {
  Variables nested = slurm_step("0");
  nested.insert({{"TORCHELASTIC_RUN_ID", "x"}, {"RANK", "1"}, {"WORLD_SIZE", "2"}});
  EXPECT_EQ(launched(nested).launcher, Launcher::torchrun);
  nested.insert({{"COLLBENCH_LOCAL_RANK", "3"}, {"COLLBENCH_LOCAL_SIZE", "8"}});
  EXPECT_EQ(launched(nested).rank, 11);
  EXPECT_EQ(launched(nested).world_size, 16);
}

TEST(Launchers, NoTaskOfALargerLaunchBecomesAWorldOfItsOwn) {
  Variables left_over = slurm_step("0");
  left_over.insert({{"RANK", "0"}, {"WORLD_SIZE", "1"}});
  EXPECT_EQ(launched(left_over).world_size, 16);
  EXPECT_EQ(launched({{"PMI_RANK", "1"}, {"PMI_SIZE", "2"}}).world_size, 2);
  EXPECT_THROW(launched({{"PMIX_RANK", "1"}}), EnvironmentError);
}

TEST(Launchers, VariablesThatMakeNoSenseAreRefused) {
  EXPECT_THROW(launched({{"RANK", "2"}, {"WORLD_SIZE", "2"}}), EnvironmentError);
  EXPECT_THROW(launched({{"RANK", "0"}}), EnvironmentError);
  EXPECT_THROW(launched({{"WORLD_SIZE", "4"}}), EnvironmentError);
}

}  // namespace
}  // namespace collbench
