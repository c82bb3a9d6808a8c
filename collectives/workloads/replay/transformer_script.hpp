#pragma once

#include <array>
#include <optional>

#include "collectives/workloads/replay/script.hpp"
#include "collectives/workloads/training/transformer.hpp"

namespace collbench {

/// What the ranks of a data-parallel group divide among them.
enum class Sharding : std::uint8_t { none, optimizer, gradients, parameters };

inline constexpr std::array<Named<Sharding>, 4> kShardings{
    {{Sharding::none, "ddp", "none zero0"},
     {Sharding::optimizer, "zero1"},
     {Sharding::gradients, "zero2"},
     {Sharding::parameters, "fsdp", "zero3"}}};

/// How a model is trained. What is empty depends on the model or the layout.
struct TrainingSettings {
  Parallelism parallelism;
  std::optional<std::uint64_t> sequence_length;
  std::uint64_t micro_batch_size = 1;
  std::optional<std::uint64_t> micro_batches;
  bool sequence_parallel = false;
  Sharding sharding = Sharding::none;
  std::optional<DataType> type;  // of activations and parameters
  DataType gradient_type = DataType::float32;
  std::optional<std::uint64_t> bucket_bytes;
  Skew skew = Skew::even;
};

/// The calls of one training step. Throws UsageError if the layout does not divide the model.
Script transformer_script(const Transformer& model, const TrainingSettings& settings,
                          int world_size);

}  // namespace collbench
