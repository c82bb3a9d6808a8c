#include "collectives/workloads/replay/transformer_script.hpp"

#include <algorithm>

#include "collectives/core/append.hpp"
#include "collectives/core/errors.hpp"
#include "collectives/core/text.hpp"

namespace collbench {
namespace {

using Count = std::uint64_t;
using Entries = std::vector<ScriptEntry>;
using Split = Weight::Split;

constexpr Count kLongestDefaultSequence = 8192;
// PyTorch's DistributedDataParallel has a smaller first bucket, unless it is given a size.
constexpr Count kBucketBytes = 25 * kMiB;
constexpr Count kFirstBucketBytes = kMiB;

/// Data parallelism has queues of its own, and so overlaps with the calls inside the model.
enum StepQueue : std::uint8_t { kModelQueue, kParameterQueue, kGradientQueue };

Entries joined(std::initializer_list<Entries> parts) {
  Entries all;
  for (const Entries& part : parts) append(all, part);
  return all;
}

Entries repeated(Count times, Entries entries) {
  if (times == 0) return {};
  if (times == 1 || entries.empty()) return entries;
  if (entries.size() > 1) return {{.repeat = times, .entries = std::move(entries)}};
  entries.front().repeat *= times;
  return entries;
}

/// The parts in order, with equal neighbours as one block.
Entries folded(const std::vector<Entries>& parts) {
  Entries all;
  for (auto first = parts.begin(); first != parts.end();) {
    const auto end = std::find_if(first, parts.end(), [&](auto& part) { return part != *first; });
    append(all, repeated(static_cast<Count>(end - first), *first));
    first = end;
  }
  return all;
}

Count rounded_up(Count count, Count multiple) {
  return (count + multiple - 1) / multiple * multiple;
}

class Generator {
 public:
  Generator(const Transformer& model, const TrainingSettings& settings, int world_size)
      : model_(model),
        settings_(settings),
        grid_(settings.parallelism, world_size),
        sequence_(settings.sequence_length.value_or(
            std::min(model.longest_sequence, kLongestDefaultSequence))),
        type_(settings.type.value_or(model.dtype.value_or(DataType::bfloat16))) {
    require_divisible();
    if (pp_ == 1) first_weights_ = model.embedding;
    if (pp_ > 1 && model.ties_embeddings) last_weights_.push_back(model.embedding.front());
  }

  Script script() {
    Script script{
        .name = model_.type,
        .parameters = model_.parameters(),
        .world_size = grid_.world_size(),
        .parallelism = grid_.parallelism(),
        .assumptions = assumptions(),
        .entries = settings_.sharding == Sharding::parameters ? sharded_step() : bucketed_step()};
    append(script.entries, sum_shared_gradients(script));
    return script;
  }

 private:
  Count size(Axis axis) const { return static_cast<Count>(grid_.size(axis)); }

  void require_divisible() const {
    const auto require = [](Count count, std::string_view what, Count parts, std::string_view by) {
      if (count % parts == 0) return;
      throw UsageError("{}={} does not divide {} {}. Choose a size that does.", by, parts, count,
                       what);
    };
    if (ep_ > 1 && model_.experts == 0) {
      throw UsageError("this {} model has no experts. Remove ep from --parallel.", model_.type);
    }
    require(model_.heads, "attention heads", tp_, "tp");
    require(model_.kv_heads, "key-value heads", tp_, "tp");
    require(model_.mlp_width, "columns of the MLP", tp_, "tp");
    require(model_.layers, "layers", pp_, "pp");
    require(model_.experts, "experts", ep_, "ep");
    require(sequence_, "tokens of a sequence", cp_, "cp");
    if (splits_sequence_) require(sequence_ / cp_, "tokens of a rank's sequence", tp_, "tp");
  }

  std::vector<std::string> assumptions() const {
    std::vector<std::string> lines{fmt::format(
        "A step is {} of {} with {} tokens, in {}, with {} gradients and {}.",
        micro_batches_ == 1 ? "1 micro-batch" : fmt::format("{} micro-batches", micro_batches_),
        counted(settings_.micro_batch_size, "sequence"), sequence_, name_of(type_),
        name_of(settings_.gradient_type), name_in(kShardings, settings_.sharding))};
    lines.emplace_back("Computation takes no time, and activations are not recomputed.");
    if (splits_sequence_) {
      lines.emplace_back(
          "Sequence parallelism is on. As in Megatron, the backward pass gathers inputs again.");
    }
    if (pp_ > 1) {
      lines.emplace_back(
          "All pipeline stages work at once, and each does what the last one does. Filling and "
          "emptying the pipeline is not modelled.");
    }
    if (ep_ > 1) {
      lines.push_back(fmt::format("ep is {} dp, and the experts' load has the skew '{}'.",
                                  grid_.dp_holds_ep() ? "a part of" : "separate from",
                                  name_in(kSkews, settings_.skew)));
    }
    return lines;
  }

  Count group_size(const std::string& name) {
    Count& known = group_sizes_[name];
    if (known == 0) known = grid_.layout(name).groups.front().size();
    return known;
  }

  /// Nothing in a group of one rank. Blocks are padded to equal sizes.
  Entries call(std::string_view collective, const std::string& group, Count elements,
               std::optional<DataType> type = std::nullopt) {
    const Count ranks = group_size(group);
    if (ranks == 1 || elements == 0) return {};
    const bool has_blocks = collective != "all_reduce" && !collective.starts_with("send");
    const Count bytes =
        rounded_up(elements, has_blocks ? ranks : 1) * size_of(type.value_or(type_));
    return {{replayed_case(collective, type.value_or(type_), bytes), group}};
  }

  bool overlaps() const { return tp_ * cp_ * ep_ * pp_ > 1; }

  Entries on(StepQueue queue, Entries entries, StepQueue after = kModelQueue) const {
    for (ScriptEntry& entry : entries) {
      if (!overlaps()) break;
      entry.queue = queue;
      entry.waits_for = {after};
    }
    return entries;
  }

  Entries wait_for(StepQueue queue) {
    if (!overlaps() || group_size(grid_.dense_replicas()) == 1) return {};
    return on(kModelQueue, {{replayed_case("compute", type_, 0), "world"}}, queue);
  }

  // Inside the model.

  Count tokens() const { return sequence_ / cp_ * settings_.micro_batch_size; }
  Count activations() const { return tokens() * model_.hidden; }

  /// Each rank of tp needs the whole input of a block, and has a part of the sum of its output.
  /// The backward pass is the same the other way round.
  Entries gather() {
    return splits_sequence_ ? call("all_gather", "tp", activations()) : Entries();
  }
  Entries sum() {
    return call(splits_sequence_ ? "reduce_scatter" : "all_reduce", "tp", activations());
  }

  /// Keys and values go round the ring, and on the way back so do their gradients.
  Entries ring_attention(bool is_backward) {
    const Count elements = 2 * tokens() * model_.kv_heads / tp_ * model_.head_width;
    return repeated(is_backward ? 2 * cp_ - 1 : cp_ - 1, call("send_recv", "cp", elements));
  }

  Entries route_tokens() {
    const Count elements = activations() * model_.experts_per_token / tp_;
    if (settings_.skew == Skew::even) return call("all_to_all", "ep", elements);
    // An uneven call's size is what its busiest rank receives.
    const Count busiest = shares_of_total(settings_.skew, elements * ep_, int(ep_)).back();
    Entries entries = call("all_to_all_varlen", "ep", busiest);
    for (ScriptEntry& entry : entries) entry.what.skew = settings_.skew;
    return entries;
  }

  Entries experts() {
    const Count elements = activations() * model_.experts_per_token;
    return joined({route_tokens(), call("all_gather", "tp", elements),
                   call("reduce_scatter", "tp", elements), route_tokens()});
  }

  Entries layer_forward() {
    return joined({gather(), ring_attention(false), sum(), experts(),
                   model_.has_dense_mlp ? joined({gather(), sum()}) : Entries()});
  }

  Entries layer_backward() {
    return joined({model_.has_dense_mlp ? joined({gather(), gather(), sum()}) : Entries(),
                   experts(), gather(), ring_attention(true), gather(), sum()});
  }

  Entries embed() { return pp_ == 1 ? sum() : Entries(); }

  /// The loss needs the largest logit, the sum of their exponentials, and the label's logit.
  Entries head_and_loss() {
    return joined({gather(), repeated(3, call("all_reduce", "tp", tokens(), DataType::float32)),
                   gather(), sum()});
  }

  /// In the steady state of a pipeline, a stage swaps with one neighbour and then with the other.
  Entries leave_stage() {
    if (pp_ == 1) return gather();  // for the embedding's gradient
    Entries entries = call("send_recv_pairs", "pp", activations() / (splits_sequence_ ? tp_ : 1));
    if (pp_ == 2) return entries;
    entries = joined({entries, entries});
    entries.back().what.root = 1;
    return entries;
  }

  // Data parallelism.

  Count own_share(const Weight& weight) const {
    const Count parts = weight.split == Split::none     ? 1
                        : weight.split == Split::tensor ? tp_
                                                        : tp_ * ep_;
    return rounded_up(weight.count, parts) / parts;
  }

  std::string replicas_of(const Weight& weight) const {
    return weight.split == Split::expert ? grid_.expert_replicas() : grid_.dense_replicas();
  }

  Entries gather_parameters(const std::string& group, Count elements, StepQueue after) {
    return on(kParameterQueue, call("all_gather", group, elements), after);
  }

  Entries reduce_gradients(const std::string& group, Count elements) {
    const char* name = settings_.sharding == Sharding::none ? "all_reduce" : "reduce_scatter";
    return on(kGradientQueue, call(name, group, elements, settings_.gradient_type));
  }

  /// FSDP gathers a layer while the one before it runs. The embedding and the head are one unit,
  /// which stays whole from the forward pass to the backward pass.
  Entries sharded_step() {
    const auto calls_for = [&](const std::vector<Weight>& unit, bool gathers) {
      std::map<std::string, Count> elements;
      for (const Weight& weight : unit) elements[replicas_of(weight)] += own_share(weight);
      Entries entries;
      for (const auto& [group, count] : elements) {
        append(entries, gathers ? gather_parameters(group, count, kModelQueue)
                                : reduce_gradients(group, count));
      }
      return entries;
    };
    const Entries next = calls_for(model_.layer, true);
    const auto through_layers = [&](const Entries& work) {
      const Entries ready = wait_for(kParameterQueue);
      return joined({next, repeated(layers_ - 1, joined({ready, next, work})), ready, work});
    };
    std::vector<Weight> ends = first_weights_;
    append(ends, last_weights_);
    return repeated(
        micro_batches_,
        joined({calls_for(ends, true), wait_for(kParameterQueue), embed(),
                through_layers(layer_forward()), head_and_loss(),
                through_layers(joined({layer_backward(), calls_for(model_.layer, false)})),
                leave_stage(), calls_for(ends, false), wait_for(kGradientQueue)}));
  }

  void send_bucket(const std::string& group, Entries& entries) {
    const Count elements = std::exchange(bucket_elements_[group], 0);
    append(entries, reduce_gradients(group, elements));
    if (settings_.sharding == Sharding::none) return;
    updates_.push_back(gather_parameters(group, elements, kGradientQueue));
  }

  /// Gradients fill a bucket in the order of the backward pass, until it reaches its size.
  Entries fill_buckets(const std::vector<Weight>& weights) {
    Entries entries;
    for (const Weight& weight : std::vector(weights.rbegin(), weights.rend())) {
      const std::string group = replicas_of(weight);
      bucket_elements_[group] += own_share(weight);
      if (bucket_elements_[group] * size_of(settings_.gradient_type) < bucket_bytes_) continue;
      send_bucket(group, entries);
      bucket_bytes_ = settings_.bucket_bytes.value_or(kBucketBytes);
    }
    return entries;
  }

  /// Gradients are added up locally and sent in the last micro-batch, unless they are sharded.
  Entries bucketed_step() {
    const Entries forward = joined({embed(), repeated(layers_, layer_forward()), head_and_loss()});
    std::vector<Entries> backward{fill_buckets(last_weights_)};
    for (Count layer = 0; layer < layers_; ++layer) {
      backward.push_back(joined({layer_backward(), fill_buckets(model_.layer)}));
    }
    backward.push_back(joined({leave_stage(), fill_buckets(first_weights_)}));
    for (const auto& bucket : bucket_elements_) send_bucket(bucket.first, backward.back());
    const Count sending = settings_.sharding == Sharding::gradients ? micro_batches_ : 1;
    return joined({repeated(micro_batches_ - sending,
                            joined({forward, repeated(layers_, layer_backward()), leave_stage()})),
                   repeated(sending, joined({forward, folded(backward)})), folded(updates_)});
  }

  /// Of weights that other ranks than the replicas hold too.
  Entries sum_shared_gradients(Script& script) {
    Count whole = 0;
    for (const Weight& weight : model_.layer) {
      if (splits_sequence_ && weight.split == Split::none) whole += layers_ * weight.count;
    }
    Entries entries = call("all_reduce", "tp", whole, settings_.gradient_type);
    if (pp_ == 1 || !model_.ties_embeddings) return entries;
    const std::string ends = "pp_ends";
    for (const std::vector<int>& stages : grid_.layout("pp").groups) {
      script.groups[ends].push_back({stages.front(), stages.back()});
    }
    group_sizes_[ends] = 2;
    return joined({entries, call("all_reduce", ends, own_share(model_.embedding.front()),
                                 settings_.gradient_type)});
  }

  const Transformer& model_;
  const TrainingSettings& settings_;
  const RankGrid grid_;
  const Count sequence_;
  const DataType type_;
  const Count tp_ = size(Axis::tp);
  const Count cp_ = size(Axis::cp);
  const Count ep_ = size(Axis::ep);
  const Count pp_ = size(Axis::pp);
  const Count layers_ = model_.layers / pp_;
  const Count micro_batches_ = settings_.micro_batches.value_or(pp_);
  /// Megatron needs it for experts under tensor parallelism.
  const bool splits_sequence_ = tp_ > 1 && (settings_.sequence_parallel || model_.experts > 0);
  std::vector<Weight> first_weights_;
  std::vector<Weight> last_weights_ = model_.head;
  std::map<std::string, Count> group_sizes_;
  std::map<std::string, Count> bucket_elements_;  // by group
  Count bucket_bytes_ = settings_.bucket_bytes.value_or(
      settings_.sharding == Sharding::none ? kFirstBucketBytes : kBucketBytes);
  std::vector<Entries> updates_;  // the parameters that the optimizer has changed, bucket by bucket
};

}  // namespace

Script transformer_script(const Transformer& model, const TrainingSettings& settings,
                          int world_size) {
  return Generator(model, settings, world_size).script();
}

}  // namespace collbench
