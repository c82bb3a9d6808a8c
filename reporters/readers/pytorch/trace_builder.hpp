#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>

#include "collectives/results/trace.hpp"
#include "reporters/readers/pytorch/document.hpp"

namespace collbench::pytorch {

/// A call site in PyTorch's words.
struct SiteNames {
  std::size_t group = 0;
  std::string_view call;   // "nccl:_all_gather_base", "nccl:send 0->1", "allreduce", "ALLREDUCE"
  std::string_view dtype;  // "BFloat16", "c10::Half", "signed char"
  std::string_view source;
};

/// Keeps each group and each call site of a trace once.
class TraceBuilder {
 public:
  explicit TraceBuilder(TraceKind kind) { trace.kind = kind; }

  std::size_t group_named(std::string_view name, std::string_view description = {});
  std::uint32_t site_of(const SiteNames& names);

  Trace trace;

 private:
  std::map<std::string, std::size_t, std::less<>> groups_;
  std::unordered_map<std::string, std::uint32_t> sites_;
  std::string key_;
};

/// The number, if it can be a rank.
std::optional<int> as_rank(std::optional<std::int64_t> number);

/// The ranks in "[0, 1, 2]" or in a list. Empty if any is missing, as in "[0, 1, ..., 63]".
std::vector<int> ranks_in(const Document& document, Value value);

/// The elements of all the tensors whose shapes are listed.
std::int64_t elements_in(const Document& document, Value shapes);

/// A time or count that is too large to be real, or negative, becomes TracedCall::kUnknown. What
/// remains can be added and subtracted safely.
std::int64_t checked(std::optional<double> number);

}  // namespace collbench::pytorch
