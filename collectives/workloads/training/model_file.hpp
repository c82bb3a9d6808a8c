#pragma once

#include <string>

#include "collectives/workloads/training/model.hpp"

namespace collbench {

/// A built-in model, a Hugging Face config.json, a JSON list of names and shapes, a .safetensors
/// file, or the index of a sharded one. Only the headers of tensor files are read. Throws
/// UsageError.
Model load_model(const std::string& name_or_path);

}  // namespace collbench
