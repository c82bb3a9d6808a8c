#include "collectives/workloads/training/model_file.hpp"

#include <algorithm>
#include <fstream>
#include <set>

#include "collectives/core/errors.hpp"
#include "collectives/core/files.hpp"
#include "collectives/core/json_record.hpp"
#include "collectives/core/names.hpp"
#include "collectives/core/saved_json.hpp"
#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"
#include "collectives/workloads/training/transformer.hpp"

namespace collbench {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

/// The format's own limit for a header.
constexpr std::uint64_t kLargestHeaderBytes = 100'000'000;
constexpr std::uint64_t kMostElements = std::uint64_t{1} << 46;

Tensor tensor_of(const std::string& name, const json& shape, const fs::path& file) {
  const auto reject = [&](std::string_view fault) {
    throw UsageError("in {}, the shape of '{}' {}. Use whole numbers, as in [768, 3072].",
                     file.string(), name, fault);
  };
  if (!shape.is_array()) reject("is missing or is not a list");
  Tensor tensor{name, 1};
  for (const json& item : shape) {
    std::uint64_t length = 0;
    try {
      length = parse_whole_number(scalar_text(item), 0, kMostElements);
    } catch (const UsageError&) {
      reject("contains an invalid length");
    }
    if (length != 0 && tensor.count > kMostElements / length) reject("is too large");
    tensor.count *= length;
  }
  return tensor;
}

const json& member(const json& object, const char* key) {
  static const json kNothing;
  return object.is_object() && object.contains(key) ? object[key] : kNothing;
}

std::string read_header(const fs::path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::error_code error;
  const std::uint64_t file_bytes = fs::file_size(file, error);
  if (error || !stream) {
    throw UsageError("cannot read {}: {}. Check the path.", file.string(),
                     error ? error.message() : std::strerror(errno));
  }
  std::uint64_t length = 0;
  stream.read(reinterpret_cast<char*>(&length), sizeof length);
  if (!stream || length > file_bytes - sizeof length || length > kLargestHeaderBytes) {
    const bool pointer = std::string_view(reinterpret_cast<char*>(&length), 8) == "version ";
    throw UsageError(
        "{} {}. Download it again.", file.string(),
        pointer   ? "is a Git LFS pointer, not the tensors"
        : !stream ? "is too short to have a safetensors header"
                  : fmt::format("is damaged: its header claims {} bytes, but the file has {} and a "
                                "header may have {}",
                                length, file_bytes, kLargestHeaderBytes));
  }
  std::string header(length, '\0');
  stream.read(header.data(), static_cast<std::streamsize>(length));
  return header;
}

void add_safetensors(std::vector<Tensor>& tensors, const fs::path& file) {
  const json header = parse_saved_json(read_header(file), "the header of " + file.string());
  if (!header.is_object()) {
    throw UsageError("the header of {} lists no tensors. Download it again.", file.string());
  }
  for (const auto& [name, entry] : header.items()) {
    if (name != "__metadata__") tensors.push_back(tensor_of(name, member(entry, "shape"), file));
  }
}

void add_shards(std::vector<Tensor>& tensors, const json& weight_map, const fs::path& index) {
  std::set<std::string> shards;
  for (const json& shard : weight_map) {
    if (!shard.is_string()) {
      throw UsageError("in {}, weight_map must have a file name for each tensor.", index.string());
    }
    shards.insert(shard.get<std::string>());
  }
  for (const std::string& shard : shards) add_safetensors(tensors, index.parent_path() / shard);
}

void add_listed(std::vector<Tensor>& tensors, const json& list, const fs::path& file) {
  for (const auto& [key, entry] : list.items()) {
    const bool pair = list.is_array() && entry.is_array() && entry.size() == 2;
    const json name = list.is_object() ? json(key) : pair ? entry[0] : member(entry, "name");
    if (!name.is_string()) {
      throw UsageError(
          R"(in {}, entry {} has no name. Write each as {{"name": "fc.weight", "shape": [10, 20]}}.)",
          file.string(), key);
    }
    const json& shape = pair ? entry[1] : entry.is_object() ? member(entry, "shape") : entry;
    tensors.push_back(tensor_of(name.get<std::string>(), shape, file));
  }
}

std::vector<Tensor> read_tensors(const fs::path& file) {
  std::vector<Tensor> tensors;
  if (lowercase(file.extension().string()) == ".safetensors") {
    add_safetensors(tensors, file);
    return tensors;
  }
  const json content = parse_saved_json(read_file(file, kLargestHeaderBytes), file.string());
  if (is_transformer_config(content)) return parse_transformer(content, file.string()).tensors();
  if (member(content, "weight_map").is_object()) {
    add_shards(tensors, member(content, "weight_map"), file);
  } else {
    add_listed(tensors, member(content, "tensors").is_structured() ? content["tensors"] : content,
               file);
  }
  return tensors;
}

/// Checkpoints are nearly all called "model" or "config", and are known by their folder.
std::string name_for(const fs::path& file) {
  const std::string whole = file.filename().string();
  const std::string stem = whole.substr(0, std::min(whole.find(".safetensors"), whole.rfind('.')));
  const std::string folder =
      fs::absolute(file).lexically_normal().parent_path().filename().string();
  const std::string name = (stem == "model" || stem == "config") && !folder.empty() ? folder : stem;
  return builtin_model(name) ? name + "-file" : name;
}

}  // namespace

Model load_model(const std::string& name_or_path) {
  if (std::optional<Model> model = builtin_model(name_or_path)) return std::move(*model);
  if (is_device_or_pipe(name_or_path)) {
    throw UsageError("{} is a pipe or a device, but every rank must read it. Save it to a file.",
                     name_or_path);
  }
  std::error_code missing;
  if (name_or_path.find_first_of("./") == std::string::npos && !fs::exists(name_or_path, missing)) {
    try {
      reject_name("model", name_or_path, builtin_model_names());
    } catch (const UsageError& error) {
      throw UsageError("{} For another model, use the path of a .safetensors or .json file.",
                       error.what());
    }
  }
  Model model{name_for(name_or_path), read_tensors(name_or_path)};
  std::uint64_t total = 0;
  for (const Tensor& tensor : model.tensors) total = std::min(total + tensor.count, kMostElements);
  if (total == 0 || total == kMostElements) {
    throw UsageError("{} has {} elements. Check that it is the file you meant.", name_or_path,
                     total == 0 ? "no" : "impossibly many");
  }
  return model;
}

}  // namespace collbench
