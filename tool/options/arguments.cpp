#include "tool/options/arguments.hpp"

#include "collectives/core/units.hpp"

namespace collbench {

void Arguments::set(std::string_view name, std::vector<std::string> values, std::string origin) {
  entries_[std::string(name)] = {std::move(values), std::move(origin)};
}

void Arguments::fall_back_on(const Arguments& weaker) {
  entries_.insert(weaker.entries_.begin(), weaker.entries_.end());
}

std::optional<std::string> Arguments::value(std::string_view name) const {
  const std::vector<std::string> all = values(name);
  return all.empty() ? std::nullopt : std::optional(all.back());
}

std::vector<std::string> Arguments::values(std::string_view name) const {
  const auto found = entries_.find(name);
  return found == entries_.end() ? std::vector<std::string>() : found->second.values;
}

std::optional<std::uint64_t> Arguments::whole_number(std::string_view name, std::uint64_t least,
                                                     std::uint64_t most) const {
  return parsed(name, [&](const auto& text) { return parse_whole_number(text, least, most); });
}

std::string Arguments::origin(std::string_view name) const {
  const auto found = entries_.find(name);
  const bool known = found != entries_.end() && !found->second.origin.empty();
  return known ? found->second.origin : fmt::format("--{}", name);
}

}  // namespace collbench
