#include "collectives/workloads/training/transformer.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "collectives/core/errors.hpp"
#include "collectives/core/json_record.hpp"

namespace collbench {
namespace {

using Count = std::uint64_t;
using Split = Weight::Split;

// Far beyond any real model. They keep every product within 64 bits.
constexpr Count kMostWidth = 1 << 17;
constexpr Count kMostHeads = 1 << 10;
constexpr Count kMostLayers = 1 << 12;
constexpr Count kMostExperts = 1 << 12;
constexpr Count kMostTokens = 1 << 24;

/// How an architecture differs from Llama.
enum Feature : std::uint8_t {
  kGpt2 = 1U << 0,
  kQkvBias = 1U << 1,
  kHeadNorms = 1U << 2,
  kMoreNorms = 1U << 3,
  kTiedByDefault = 1U << 4,
  kExperts = 1U << 5,
  kSharedExpert = 1U << 6,
};

constexpr auto kArchitectures = std::to_array<Named<unsigned>>({
    {0, "llama", "LlamaForCausalLM"},
    {0, "mistral", "MistralForCausalLM"},
    {0, "phi3", "Phi3ForCausalLM"},
    {kQkvBias, "qwen2", "Qwen2ForCausalLM"},
    {kHeadNorms, "qwen3", "Qwen3ForCausalLM"},
    {kTiedByDefault, "gemma", "GemmaForCausalLM"},
    {kTiedByDefault | kMoreNorms, "gemma2", "Gemma2ForCausalLM"},
    {kExperts, "mixtral", "MixtralForCausalLM"},
    {kExperts | kSharedExpert | kQkvBias, "qwen2_moe", "Qwen2MoeForCausalLM"},
    {kExperts | kHeadNorms, "qwen3_moe", "Qwen3MoeForCausalLM"},
    {kGpt2 | kTiedByDefault, "gpt2", "GPT2LMHeadModel"},
});

class ConfigReader {
 public:
  explicit ConfigReader(const nlohmann::json& config) : config_(config) {}

  Transformer read() && {
    const std::vector<std::string> classes = config_.texts("architectures");
    const auto& architecture =
        row_named(kArchitectures, "architecture",
                  config_.text("model_type").value_or(classes.empty() ? "" : classes.front()));
    model_.type = architecture.name;
    features_ = architecture.value;
    has(kGpt2) ? read_gpt2() : read_llama();
    model_.ties_embeddings = config_.flag("tie_word_embeddings").value_or(has(kTiedByDefault));
    if (!model_.ties_embeddings) {
      model_.head.push_back({"lm_head.weight", model_.embedding.front().count, Split::tensor});
    }
    const auto dtype = config_.text(config_.has("dtype") ? "dtype" : "torch_dtype");
    if (const auto* known = find_named(kDataTypes, dtype.value_or(""))) model_.dtype = known->value;
    return std::move(model_);
  }

 private:
  bool has(Feature feature) const { return (features_ & feature) != 0; }

  Count size(std::string_view key, Count most, std::optional<Count> otherwise = {}) const {
    return config_.whole(key, 1, most, otherwise);
  }

  void add(const std::string& name, Count count, Split split = Split::none) {
    model_.layer.push_back({name, count, split});
  }

  /// Tensor parallelism divides the outputs of the first matrix of a block, and the inputs of the
  /// last.
  void widen(const std::string& name, Count width, bool bias) {
    add(name + ".weight", model_.hidden * width, Split::tensor);
    if (bias) add(name + ".bias", width, Split::tensor);
  }

  void narrow(const std::string& name, Count width, bool bias) {
    add(name + ".weight", model_.hidden * width, Split::tensor);
    if (bias) add(name + ".bias", model_.hidden);
  }

  void gated_mlp(const std::string& name, Count width, bool bias) {
    widen(name + ".gate_proj", width, bias);
    widen(name + ".up_proj", width, bias);
    narrow(name + ".down_proj", width, bias);
  }

  void read_gpt2() {
    const Count hidden = model_.hidden = size("n_embd", kMostWidth);
    model_.layers = size("n_layer", kMostLayers);
    model_.kv_heads = model_.heads = size("n_head", kMostHeads);
    model_.head_width = hidden / model_.heads;
    model_.mlp_width = size("n_inner", 4 * kMostWidth, 4 * hidden);
    model_.longest_sequence = size("n_positions", kMostTokens, 1024);
    model_.embedding = {{"wte.weight", size("vocab_size", kMostTokens) * hidden, Split::tensor},
                        {"wpe.weight", model_.longest_sequence * hidden}};
    add("ln_1.weight", hidden);
    add("ln_1.bias", hidden);
    widen("attn.c_attn", 3 * hidden, true);
    narrow("attn.c_proj", hidden, true);
    add("ln_2.weight", hidden);
    add("ln_2.bias", hidden);
    widen("mlp.c_fc", model_.mlp_width, true);
    narrow("mlp.c_proj", model_.mlp_width, true);
    model_.head = {{"ln_f.weight", hidden}, {"ln_f.bias", hidden}};
  }

  void read_llama() {
    const Count hidden = model_.hidden = size("hidden_size", kMostWidth);
    model_.layers = size("num_hidden_layers", kMostLayers);
    model_.heads = size("num_attention_heads", kMostHeads);
    model_.kv_heads = size("num_key_value_heads", kMostHeads, model_.heads);
    model_.head_width = size("head_dim", kMostWidth, hidden / model_.heads);
    model_.longest_sequence = size("max_position_embeddings", kMostTokens, 2048);
    model_.embedding = {
        {"embed_tokens.weight", size("vocab_size", kMostTokens) * hidden, Split::tensor}};
    add("input_layernorm.weight", hidden);
    read_attention();
    add("post_attention_layernorm.weight", hidden);
    if (has(kMoreNorms)) add("pre_feedforward_layernorm.weight", hidden);
    if (has(kExperts)) {
      read_experts();
    } else {
      model_.mlp_width = size("intermediate_size", 4 * kMostWidth);
      gated_mlp("mlp", model_.mlp_width, config_.flag("mlp_bias").value_or(false));
    }
    if (has(kMoreNorms)) add("post_feedforward_layernorm.weight", hidden);
    model_.head = {{"norm.weight", hidden}};
  }

  void read_attention() {
    const bool bias = config_.flag("attention_bias").value_or(false);
    const Count width = model_.head_width;
    widen("self_attn.q_proj", model_.heads * width, bias || has(kQkvBias));
    if (has(kHeadNorms)) add("self_attn.q_norm.weight", width);
    widen("self_attn.k_proj", model_.kv_heads * width, bias || has(kQkvBias));
    if (has(kHeadNorms)) add("self_attn.k_norm.weight", width);
    widen("self_attn.v_proj", model_.kv_heads * width, bias || has(kQkvBias));
    narrow("self_attn.o_proj", model_.heads * width, bias);
  }

  void read_experts() {
    const auto either = [&](const char* key, const char* other, Count most) {
      return size(config_.has(key) ? key : other, most);
    };
    if (size("decoder_sparse_step", kMostLayers, 1) > 1 ||
        !config_.list("mlp_only_layers").empty()) {
      throw UsageError(
          "only some of its layers have experts, which is not supported. Remove "
          "decoder_sparse_step and mlp_only_layers to treat them all alike.");
    }
    model_.experts = either("num_experts", "num_local_experts", kMostExperts);
    model_.experts_per_token = size("num_experts_per_tok", std::min<Count>(model_.experts, 64));
    model_.mlp_width = either("moe_intermediate_size", "intermediate_size", kMostWidth);
    model_.has_dense_mlp = has(kSharedExpert);
    add("mlp.gate.weight", model_.experts * model_.hidden);
    for (const char* matrix : {"gate_proj", "up_proj", "down_proj"}) {
      add(fmt::format("mlp.experts.{}", matrix), model_.experts * model_.hidden * model_.mlp_width,
          Split::expert);
    }
    if (!has(kSharedExpert)) return;
    gated_mlp("mlp.shared_expert", size("shared_expert_intermediate_size", kMostWidth), false);
    add("mlp.shared_expert_gate.weight", model_.hidden);
  }

  JsonRecord config_;
  unsigned features_ = 0;
  Transformer model_;
};

}  // namespace

std::uint64_t Transformer::parameters() const {
  Count total = 0;
  for (const Tensor& tensor : tensors()) total += tensor.count;
  return total;
}

std::vector<Tensor> Transformer::tensors() const {
  std::vector<Tensor> all;
  const auto add = [&](const std::string& prefix, const std::vector<Weight>& weights) {
    for (const Weight& weight : weights) all.push_back({prefix + weight.name, weight.count});
  };
  add("", embedding);
  for (Count index = 0; index < layers; ++index) add(fmt::format("layers.{}.", index), layer);
  add("", head);
  return all;
}

bool is_transformer_config(const nlohmann::json& document) {
  return document.is_object() &&
         (document.contains("model_type") || document.contains("architectures"));
}

Transformer parse_transformer(const nlohmann::json& config, const std::string& source) {
  if (!is_transformer_config(config)) {
    throw UsageError("{} has no model_type. Use a model's config.json from Hugging Face.", source);
  }
  try {
    return ConfigReader(config).read();
  } catch (const UsageError& error) {
    throw UsageError("{}: {}", source, error.what());
  }
}

}  // namespace collbench
