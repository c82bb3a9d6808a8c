#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace collbench {

struct Tensor {
  std::string name;
  std::uint64_t count = 0;

  /// A batch-norm statistic, which is averaged but has no gradient.
  bool is_statistic() const { return name.ends_with("mean") || name.ends_with("var"); }
  bool is_parameter() const { return !is_statistic() && !name.ends_with("num_batches_tracked"); }
};

/// The tensors of a neural network, in the order of its forward pass.
struct Model {
  std::string name;
  std::vector<Tensor> tensors;
};

std::vector<std::string> builtin_model_names();
std::optional<Model> builtin_model(std::string_view name);

}  // namespace collbench
