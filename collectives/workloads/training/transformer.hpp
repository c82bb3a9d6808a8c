#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "collectives/core/data_type.hpp"
#include "collectives/workloads/training/model.hpp"

namespace collbench {

struct Weight {
  /// Every rank has the whole, or tp divides it, or tp and ep do.
  enum class Split : std::uint8_t { none, tensor, expert };

  std::string name;
  std::uint64_t count = 0;
  Split split = Split::none;
};

/// A decoder-only language model, as a Hugging Face config.json describes it.
struct Transformer {
  std::string type;
  std::uint64_t hidden = 0;
  std::uint64_t layers = 0;
  std::uint64_t heads = 0;
  std::uint64_t kv_heads = 0;
  std::uint64_t head_width = 0;
  std::uint64_t mlp_width = 0;  // of one expert, if it has any
  std::uint64_t experts = 0;
  std::uint64_t experts_per_token = 0;
  std::uint64_t longest_sequence = 0;
  bool has_dense_mlp = true;  // or an expert that all tokens pass
  bool ties_embeddings = false;
  std::optional<DataType> dtype;

  // In the order of the forward pass.
  std::vector<Weight> embedding;
  std::vector<Weight> layer;
  std::vector<Weight> head;

  std::uint64_t parameters() const;
  std::vector<Tensor> tensors() const;
};

bool is_transformer_config(const nlohmann::json& document);

/// Throws UsageError, with `source` in it.
Transformer parse_transformer(const nlohmann::json& config, const std::string& source);

}  // namespace collbench
