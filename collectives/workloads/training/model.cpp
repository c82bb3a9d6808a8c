#include "collectives/workloads/training/model.hpp"

#include <fmt/format.h>

#include <array>

#include "collectives/core/names.hpp"

namespace collbench {
namespace {

using Count = std::uint64_t;

class Builder {
 public:
  void add(std::string name, Count count) { tensors.push_back({std::move(name), count}); }

  void linear(const std::string& name, Count inputs, Count outputs) {
    add(name + ".weight", inputs * outputs);
    add(name + ".bias", outputs);
  }

  void layer_norm(const std::string& name, Count width) { linear(name, 1, width); }

  void normed_convolution(const std::string& convolution, const std::string& norm, Count inputs,
                          Count outputs, Count side) {
    add(convolution + ".weight", outputs * inputs * side * side);
    for (const char* part : {".weight", ".bias", ".running_mean", ".running_var"}) {
      add(norm + part, outputs);
    }
  }

  std::vector<Tensor> tensors;
};

std::vector<Tensor> resnet50() {
  Builder net;
  Count channels = 64;
  net.normed_convolution("conv1", "bn1", 3, channels, 7);
  Count width = 64;
  int stage = 1;
  for (const int blocks : {3, 4, 6, 3}) {
    for (int block = 0; block < blocks; ++block) {
      const std::string in = fmt::format("layer{}.{}.", stage, block);
      net.normed_convolution(in + "conv1", in + "bn1", channels, width, 1);
      net.normed_convolution(in + "conv2", in + "bn2", width, width, 3);
      net.normed_convolution(in + "conv3", in + "bn3", width, 4 * width, 1);
      if (block == 0) {
        net.normed_convolution(in + "downsample.0", in + "downsample.1", channels, 4 * width, 1);
      }
      channels = 4 * width;
    }
    width *= 2;
    ++stage;
  }
  net.linear("fc", channels, 1000);
  return net.tensors;
}

std::vector<Tensor> gpt2() {
  constexpr Count kVocabulary = 50257;
  constexpr Count kContext = 1024;
  constexpr Count kWidth = 768;
  constexpr int kLayers = 12;
  Builder net;
  net.add("wte.weight", kVocabulary * kWidth);
  net.add("wpe.weight", kContext * kWidth);
  for (int layer = 0; layer < kLayers; ++layer) {
    const std::string in = fmt::format("h.{}.", layer);
    net.layer_norm(in + "ln_1", kWidth);
    net.linear(in + "attn.c_attn", kWidth, 3 * kWidth);
    net.linear(in + "attn.c_proj", kWidth, kWidth);
    net.layer_norm(in + "ln_2", kWidth);
    net.linear(in + "mlp.c_fc", kWidth, 4 * kWidth);
    net.linear(in + "mlp.c_proj", 4 * kWidth, kWidth);
  }
  net.layer_norm("ln_f", kWidth);
  return net.tensors;
}

constexpr std::array<Named<std::vector<Tensor> (*)()>, 2> kModels{
    {{resnet50, "resnet50"}, {gpt2, "gpt2"}}};

}  // namespace

std::vector<std::string> builtin_model_names() {
  std::vector<std::string> names;
  names.reserve(kModels.size());
  for (const auto& model : kModels) names.emplace_back(model.name);
  return names;
}

std::optional<Model> builtin_model(std::string_view name) {
  const auto* model = find_named(kModels, name);
  if (model == nullptr) return std::nullopt;
  return Model{std::string(model->name), model->value()};
}

}  // namespace collbench
