#include "collectives/backends/nccl/nccl_tuner.hpp"

#include <nccl.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "collectives/core/files.hpp"
#include "collectives/core/text.hpp"

namespace collbench::nccl {
namespace {

struct Function {
  Primitive primitive;
  std::string_view name;  // in NCCL's variables
  std::string_view algorithms;
};

constexpr std::array<Function, 5> kFunctions{{
    {Primitive::all_reduce, "allreduce", "Ring Tree NVLS NVLSTree CollNetDirect CollNetChain"},
    {Primitive::all_gather, "allgather", "Ring PAT NVLS CollNetDirect"},
    {Primitive::reduce_scatter, "reducescatter", "Ring PAT NVLS CollNetDirect"},
    {Primitive::broadcast, "broadcast", "Ring"},
    {Primitive::reduce, "reduce", "Ring"},
}};

}  // namespace

NcclTuner::NcclTuner(int nccl_version)
    : refuses_what_it_lacks_(nccl_version >= NCCL_VERSION(2, 24, 0)) {}

std::vector<Algorithm> NcclTuner::algorithms(Primitive primitive) {
  const auto* const function = std::ranges::find(kFunctions, primitive, &Function::primitive);
  if (function == kFunctions.end()) return {};
  // The same releases take a setting for one collective.
  const std::string prefix = refuses_what_it_lacks_ ? fmt::format("{}:", function->name) : "";
  // The user's list may force LL128, which need not be safe with another algorithm.
  const auto original = originals_.find("NCCL_PROTO");
  const std::optional<std::string> own =
      original == originals_.end() ? environment_variable("NCCL_PROTO") : original->second;
  std::vector<Algorithm> all;
  for (const std::string_view name : split(function->algorithms, ' ')) {
    Algorithm plain{std::string(name), {{"NCCL_ALGO", prefix + std::string(name)}}};
    if (own && !own->empty()) plain.settings["NCCL_PROTO"] = prefix + "^LL128";
    all.push_back(plain);
    // The others have only the simple protocol.
    if (name != "Ring" && name != "Tree") {
      if (!refuses_what_it_lacks_) {
        all.back().reason_to_skip = "NCCL before 2.24 may silently use Ring instead";
      }
      continue;
    }
    for (const char* protocol : {"LL", "Simple"}) {
      all.push_back(plain);
      all.back().name += fmt::format("/{}", protocol);
      all.back().settings["NCCL_PROTO"] = prefix + protocol;
    }
    all.push_back({.name = plain.name + "/LL128",
                   .reason_to_skip =
                       "forcing LL128 can corrupt data, so NCCL decides when it is safe to use"});
  }
  return all;
}

// For all collectives at once, so that they share the communicator and its GPU memory.
std::string NcclTuner::force(Primitive, const Algorithm& algorithm) {
  const std::vector<std::string_view> parts = split(algorithm.name, '/');
  set("NCCL_ALGO", std::string(parts[0]));
  if (algorithm.settings.contains("NCCL_PROTO")) {
    set("NCCL_PROTO", parts.size() > 1 ? std::string(parts[1]) : "^LL128");
  }
  return algorithm.name;
}

void NcclTuner::set(const std::string& variable, const std::string& value) {
  originals_.try_emplace(variable, environment_variable(variable.c_str()));
  setenv(variable.c_str(), value.c_str(), 1);
}

void NcclTuner::restore() {
  for (const auto& [variable, value] : std::exchange(originals_, {})) {
    value ? setenv(variable.c_str(), value->c_str(), 1) : unsetenv(variable.c_str());
  }
}

}  // namespace collbench::nccl
