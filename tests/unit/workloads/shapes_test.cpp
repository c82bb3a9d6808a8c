#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>

#include "collectives/workloads/skew.hpp"
#include "collectives/workloads/training/model.hpp"

namespace collbench {
namespace {

using testing::ElementsAre;

TEST(Models, TheBuiltInsHaveTheirPublishedParameterCounts) {
  const auto parameters = [](const char* name) {
    const Model model = builtin_model(name).value_or(Model());
    std::uint64_t count = 0;
    for (const Tensor& tensor : model.tensors) count += tensor.is_parameter() ? tensor.count : 0;
    return count;
  };
  EXPECT_EQ(parameters("resnet50"), 25'557'032);
  EXPECT_EQ(parameters("gpt2"), 124'439'808);
}

TEST(Skews, SharesAddUpAndTheDefaultIsUnevenWithAnEmptyRank) {
  EXPECT_THAT(shares_of_total(Skew::ramp, 260, 4), ElementsAre(10, 0, 90, 160));
  for (const auto& skew : kSkews) {
    for (const int ranks : {1, 2, 7, 1000}) {
      const std::vector<std::size_t> shares = shares_of_total(skew.value, 1009, ranks);
      EXPECT_EQ(std::accumulate(shares.begin(), shares.end(), std::size_t{0}), 1009);
      EXPECT_EQ(std::ranges::max(shares), shares.back());
    }
  }
}

}  // namespace
}  // namespace collbench
