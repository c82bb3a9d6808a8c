#include "collectives/launch/launcher.hpp"

#include <gtest/gtest.h>

#include <map>

#include "collectives/core/errors.hpp"
#include "collectives/launch/slurm.hpp"

namespace collbench {
namespace {

using Variables = std::map<std::string, std::string>;

Launch launched(const Variables& variables, bool typed = false) {
  const auto environment = [&](const char* name) {
    return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
  };
  return detect_launch(environment, typed);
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
  EXPECT_EQ(launch.first_node, "gpu07");
  EXPECT_NE(launch.master_port, launched(slurm_step("1")).master_port);
  EXPECT_EQ(first_slurm_host("r[1,3]n[05-09],b"), "r1n05");
  EXPECT_EQ(first_slurm_host("a-1,b[2-3]"), "a-1");
}

TEST(Launchers, TheShellOfAStepOfManyTasksIsNoLaunchButAStepFromItIs) {
  Variables step = slurm_step("0");
  step.insert(
      {{"SLURM_PTY_PORT", "4000"}, {"PMI_RANK", "5"}, {"PMI_SIZE", "16"}, {"PMIX_RANK", "5"}});
  EXPECT_EQ(launched(step, /*typed=*/true).launcher, Launcher::none);
  EXPECT_EQ(launched(step, /*typed=*/false).world_size, 16);
}

TEST(Launchers, VariablesThatRepeatSlurmsLeaveItTheLauncherAndKeepTheirAddress) {
  Variables step = slurm_step("0");
  step.insert(
      {{"RANK", "5"}, {"WORLD_SIZE", "16"}, {"MASTER_ADDR", "gpu07"}, {"MASTER_PORT", "61077"}});
  EXPECT_EQ(launched(step).launcher, Launcher::slurm);
  EXPECT_EQ(launched(step).first_node, "gpu07");
  EXPECT_EQ(launched(step).master_port, 61077);
  step["MASTER_ADDR"] = "gpu07-ib";
  EXPECT_EQ(launched(step).master_host, "gpu07-ib");
  EXPECT_EQ(launched(step).first_node, std::nullopt);
  step["WORLD_SIZE"] = "32";  // two steps that make one job
  EXPECT_EQ(launched(step).launcher, Launcher::variables);
}

TEST(Launchers, AKubeflowPodIsOneProcessUnlessSomethingInItHasStartedRanks) {
  Variables pod{{"RANK", "1"}, {"WORLD_SIZE", "16"}, {"PET_NNODES", "2"}, {"PET_NODE_RANK", "1"}};
  EXPECT_EQ(launched(pod).world_size, 2);
  pod["LOCAL_RANK"] = "1";
  EXPECT_EQ(launched(pod).world_size, 16);
  // A TrainJob's pod has only these, which are for torchrun.
  EXPECT_EQ(launched({{"PET_NNODES", "2"}, {"PET_NODE_RANK", "1"}}).launcher, Launcher::none);
}

TEST(Launchers, ANodeNameThatHydraMayHaveCopiedIsNotUsed) {
  Variables variables{{"SLURMD_NODENAME", "n1"}};
  EXPECT_EQ(launched(variables).node_name, "n1");
  variables.insert({{"MPI_LOCALNRANKS", "2"}, {"PMI_RANK", "0"}, {"PMI_SIZE", "2"}});
  EXPECT_EQ(launched(variables).node_name, std::nullopt);
}

TEST(Launchers, TheInnermostLauncherCountsAndLocalRanksMultiplyIt) {
  Variables nested = slurm_step("0");
  nested.insert({{"TORCHELASTIC_RUN_ID", "x"}, {"RANK", "1"}, {"WORLD_SIZE", "2"}});
  EXPECT_EQ(launched(nested).launcher, Launcher::torchrun);
  nested.insert({{"COLLBENCH_LOCAL_RANK", "3"}, {"COLLBENCH_LOCAL_SIZE", "8"}});
  EXPECT_EQ(launched(nested).rank, 11);
  EXPECT_EQ(launched(nested).world_size, 16);
}

TEST(Launchers, ATaskOfALargerLaunchNeverRunsAsASingleRank) {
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
