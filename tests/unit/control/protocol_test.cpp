#include <gmock/gmock.h>

#include <map>
#include <random>

#include "collectives/control/frame.hpp"
#include "collectives/control/launcher.hpp"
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

TEST(Frames, FuzzedStreamsParseOrAreRefusedAndWholeOnesSurviveAnyCut) {
  Random random(1);
  const Frame hello{FrameType::hello, to_wire(Hello{"token", "1.0", 3, 8, "node", {"boot", 7}})};
  const std::vector frames{hello, Frame{FrameType::pulse}, hello};
  std::string whole;
  for (const Frame& frame : frames) whole += encode_frame(frame.type, frame.payload);

  int refused = 0;
  for (int round = 0; round < 5000; ++round) {
    ASSERT_EQ(parse_in_pieces(whole, random), frames);
    std::string damaged = whole.substr(0, 1 + random() % whole.size());
    for (int i = 0; i < 3; ++i) damaged[random() % damaged.size()] = static_cast<char>(random());
    try {
      for (const Frame& frame : parse_in_pieces(damaged, random)) {
        ASSERT_LE(from_wire<Hello>(frame.payload).host.size(), frame.payload.size());
      }
    } catch (const MalformedMessage&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
}

TEST(Frames, AStrangersLongFrameIsRefusedByItsHeader) {
  const std::string header =
      encode_frame(FrameType::hello, std::string(kStrangerLimitBytes + 1, 'x')).substr(0, 13);
  FrameParser parser;
  parser.feed(header);
  EXPECT_THROW(parser.next(), MalformedMessage);
  parser.trust();
  EXPECT_FALSE(parser.next());
  EXPECT_THROW(from_wire<std::vector<double>>(to_wire(UINT64_MAX)), MalformedMessage);
}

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
