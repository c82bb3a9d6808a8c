#include "reporters/readers/pytorch/trace_builder.hpp"

#include <algorithm>
#include <array>

#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"
#include "reporters/readers/line.hpp"
#include "reporters/readers/vocabulary.hpp"

namespace collbench::pytorch {
namespace {

constexpr std::size_t kLongestName = 200;

std::string short_text(std::string_view text) {
  return valid_utf8(first_characters(text, kLongestName));
}

/// Forms such as "_reduce_scatter_base" and "allgather_into_tensor_coalesced" go by their start.
std::string collective_in(std::string_view call) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 12> kStarts{{
      {"allreducebarrier", "barrier"},
      {"allreduce", "all_reduce"},
      {"allgather", "all_gather"},
      {"reducescatter", "reduce_scatter"},
      {"alltoall", "all_to_all"},
      {"broadcast", "broadcast"},
      {"barrier", "barrier"},
      {"reduce", "reduce"},
      {"gather", "gather"},
      {"scatter", "scatter"},
      {"send", "send"},
      {"recv", "recv"},
  }};
  std::string plain = lowercase(call);
  std::erase(plain, '_');
  for (const auto& [start, name] : kStarts) {
    if (plain.starts_with(start)) return std::string(name);
  }
  return lowercase(short_text(call));
}

std::string dtype_in(std::string_view name) {
  if (name.starts_with("c10::")) name.remove_prefix(5);
  if (name == "signed char") return "int8";
  if (name == "unsigned char") return "uint8";
  if (name == "long int") return "int64";
  return name.empty() ? "" : logs::dtype_named(short_text(name));
}

/// The other rank of "send 0->3" or "recv 0<-3".
std::optional<int> peer_in(std::string_view call) {
  const std::size_t arrow = std::min(call.find("->"), call.find("<-"));
  if (arrow == call.npos) return std::nullopt;
  return as_rank(logs::number<std::int64_t>(call.substr(arrow + 2)));
}

}  // namespace

std::size_t TraceBuilder::group_named(std::string_view name, std::string_view description) {
  auto found = groups_.find(name);
  if (found == groups_.end()) {
    found = groups_.emplace(name, trace.groups.size()).first;
    trace.groups.push_back({.name = short_text(name)});
  }
  std::string& known = trace.groups[found->second].description;
  if (known.empty() && description != "undefined") known = short_text(description);
  return found->second;
}

std::uint32_t TraceBuilder::site_of(const SiteNames& names) {
  key_ = std::to_string(names.group);
  for (const std::string_view part : {names.call, names.dtype, names.source}) {
    key_.append(1, '\0').append(part.substr(0, 2 * kLongestName));
  }
  const auto [found, is_new] = sites_.try_emplace(key_, trace.sites.size());
  if (is_new) {
    const std::string_view call = names.call.substr(names.call.rfind(':') + 1);
    trace.sites.push_back({names.group, collective_in(call), dtype_in(names.dtype), peer_in(call),
                           short_text(names.source)});
    if (trace.sites.back().is_point_to_point()) trace.groups[names.group].has_sends = true;
  }
  return found->second;
}

std::optional<int> as_rank(std::optional<std::int64_t> number) {
  if (!number || *number < 0 || *number >= kMostRanks) return std::nullopt;
  return static_cast<int>(*number);
}

std::vector<int> ranks_in(const Document& document, Value value) {
  std::vector<std::optional<int>> listed;
  for (const Value item : document.list(value)) listed.push_back(as_rank(item.whole()));
  if (const std::string_view text = document.text(value); text.size() > 2) {
    for (const std::string_view word : split(text.substr(1, text.size() - 2), ',')) {
      listed.push_back(as_rank(logs::number<std::int64_t>(word)));
    }
  }
  std::vector<int> ranks;
  ranks.reserve(listed.size());
  for (const std::optional<int> rank : listed) {
    if (!rank) return {};
    ranks.push_back(*rank);
  }
  return ranks;
}

std::int64_t elements_in(const Document& document, Value shapes) {
  if (shapes.type != Value::Type::list) return TracedCall::kUnknown;
  double total = 0;
  for (const Value shape : document.list(shapes)) {
    double elements = 1;
    for (const Value length : document.list(shape)) elements *= length.real().value_or(0);
    total += elements;
  }
  return checked(total);
}

std::int64_t checked(std::optional<double> number) {
  const bool fits = number && *number >= 0 && *number < 0x1p62;
  return fits ? static_cast<std::int64_t>(*number) : TracedCall::kUnknown;
}

}  // namespace collbench::pytorch
