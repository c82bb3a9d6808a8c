#include "collectives/workloads/replay/script.hpp"

#include <fmt/ranges.h>

#include <set>

#include "collectives/core/errors.hpp"
#include "collectives/core/json_record.hpp"
#include "collectives/core/saved_json.hpp"
#include "collectives/core/text.hpp"
#include "collectives/workloads/collective.hpp"

namespace collbench {
namespace {

using nlohmann::json;
using nlohmann::ordered_json;

constexpr std::uint64_t kVersion = 1;
constexpr std::uint64_t kMostBytes = std::uint64_t{1} << 46;
constexpr std::uint64_t kMostRepeats = 1'000'000;
constexpr std::uint64_t kHighestQueue = 4095;
constexpr double kLongestUs = 86'400e6;

int rank_in(const JsonRecord& record, std::string_view key, std::optional<std::uint64_t> unless) {
  return static_cast<int>(record.whole(key, 0, kMostRanks, unless));
}

Case read_case(const JsonRecord& record) {
  const auto name = record.text("collective");
  if (!name) throw UsageError("it has neither a collective nor steps. Add one of them.");
  const DataType type =
      row_named(kDataTypes, "data type", record.text("dtype").value_or("float32")).value;
  Case what = replayed_case(*name, type, 0);
  const Collective& collective = *what.collective;
  if (collective.takes(kSize)) {
    const auto bytes = record.text("bytes");
    if (!bytes) throw UsageError("bytes is missing. Add it.");
    what.bytes = parse_bytes(*bytes);
    const std::uint64_t most = std::min(kMostBytes, collective.largest_bytes);
    if (what.bytes > most) {
      throw UsageError("its size is too large. The maximum is {}.", format_bytes(most));
    }
  }
  if (what.op) what.op = row_named(kReduceOps, "op", record.text("op").value_or("sum")).value;
  if (const auto skew = record.text("skew")) what.skew = row_named(kSkews, "skew", *skew).value;
  if (collective.takes(kOneWay)) {
    what.root = rank_in(record, "from", std::nullopt);
    what.receiver = rank_in(record, "to", std::nullopt);
  } else if (collective.takes(kRoot)) {
    what.root = rank_in(record, "root", 0);
  }
  return what;
}

ScriptEntry read_call(const JsonRecord& record) {
  record.allow_only({"collective", "group", "dtype", "bytes", "op", "root", "from", "to", "skew",
                     "queue", "waits_for", "delay_us", "traced_us", "repeat"});
  ScriptEntry entry{.what = read_case(record),
                    .group = std::string(trim(record.text("group").value_or("world"))),
                    .queue = record.whole("queue", 0, kHighestQueue, 0),
                    .delay = Microseconds(record.number("delay_us", kLongestUs).value_or(0)),
                    .traced_us = record.number("traced_us", kLongestUs)};
  for (const std::string& queue : record.texts("waits_for")) {
    entry.waits_for.push_back(parse_whole_number(queue, 0, kHighestQueue));
  }
  return entry;
}

std::vector<ScriptEntry> read_entries(const JsonRecord& parent) {
  std::vector<ScriptEntry> entries;
  for (const json& item : parent.list("steps")) {
    const std::size_t index = entries.size();
    try {
      const JsonRecord record(item);
      if (record.has("steps")) record.allow_only({"repeat", "steps"});
      entries.push_back(record.has("steps") ? ScriptEntry{.entries = read_entries(record)}
                                            : read_call(record));
      entries.back().repeat = record.whole("repeat", 0, kMostRepeats, 1);
    } catch (const UsageError& error) {
      throw UsageError("steps[{}]: {}", index, error.what());
    }
  }
  return entries;
}

std::vector<std::vector<int>> read_groups(const std::string& name, const json& lists) {
  const auto is_list = [](const json& value) { return value.is_array() && !value.empty(); };
  if (!is_list(lists) || !std::all_of(lists.begin(), lists.end(), is_list)) {
    throw UsageError("the groups {} must be lists of ranks, as in [[0, 1], [2, 3]].", name);
  }
  std::vector<std::vector<int>> groups;
  std::set<int> taken;
  for (const json& list : lists) {
    std::vector<int>& group = groups.emplace_back();
    for (const json& rank : list) {
      group.push_back(static_cast<int>(parse_whole_number(scalar_text(rank), 0, kMostRanks)));
      if (taken.insert(group.back()).second) continue;
      throw UsageError(
          "rank {} appears twice in the groups {}. List overlapping groups under different names.",
          group.back(), name);
    }
  }
  return groups;
}

Script read_script(const JsonRecord& file) {
  if (!file.has("steps")) {
    throw UsageError(
        "it has no steps. Use a file in the format that 'collbench replay --save-workload' "
        "writes.");
  }
  if (file.whole("workload_version", 1, UINT64_MAX, kVersion) > kVersion) {
    throw UsageError("it has a newer format. Use a newer collbench.");
  }
  file.allow_only({"workload_version", "name", "parameters", "world_size", "parallel", "rank_order",
                   "groups", "assumptions", "traced_step_us", "traced_communication_us", "steps"});
  Script script{.name = file.text("name").value_or("workload"),
                .assumptions = file.texts("assumptions"),
                .traced_step_us = file.number("traced_step_us", kLongestUs),
                .traced_communication_us = file.number("traced_communication_us", kLongestUs),
                .entries = read_entries(file)};
  if (file.has("parameters")) script.parameters = file.whole("parameters", 0, UINT64_MAX);
  if (file.has("world_size")) script.world_size = int(file.whole("world_size", 1, kMostRanks));
  if (const auto sizes = file.text("parallel")) {
    script.parallelism = parse_parallelism(*sizes);
    script.parallelism->order = parse_rank_order(file.text("rank_order").value_or("tp"));
  }
  if (const json* groups = file.find("groups")) {
    [[maybe_unused]] const JsonRecord is_object(*groups);
    for (const auto& item : groups->items()) {
      script.groups[std::string(trim(item.key()))] = read_groups(item.key(), item.value());
    }
  }
  return script;
}

std::string text_of(const ordered_json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

std::string render_call(const ScriptEntry& entry) {
  const Case& what = entry.what;
  const Collective& collective = *what.collective;
  ordered_json call{{"collective", collective.name}, {"group", entry.group}};
  if (collective.takes(kType)) call["dtype"] = name_of(what.type);
  if (collective.takes(kSize)) call["bytes"] = what.bytes;
  if (what.op && what.op != ReduceOp::sum) call["op"] = name_of(*what.op);
  if (collective.takes(kSkew)) call["skew"] = name_in(kSkews, what.skew);
  if (collective.takes(kOneWay)) {
    call["from"] = what.root;
    call["to"] = what.receiver;
  } else if (what.root != 0) {
    call["root"] = what.root;
  }
  if (entry.queue != 0) call["queue"] = entry.queue;
  if (!entry.waits_for.empty()) call["waits_for"] = entry.waits_for;
  if (entry.delay.count() > 0) call["delay_us"] = entry.delay.count();
  if (entry.traced_us) call["traced_us"] = *entry.traced_us;
  if (entry.repeat != 1) call["repeat"] = entry.repeat;
  return text_of(call);
}

/// A line for each call, so that the file is easy to edit.
std::string render_entries(const std::vector<ScriptEntry>& entries, const std::string& indent) {
  std::string text = "[";
  for (const ScriptEntry& entry : entries) {
    text += fmt::format("{}\n{}  ", &entry == entries.data() ? "" : ",", indent);
    text += entry.is_block() ? fmt::format(R"({{"repeat":{},"steps":{}}})", entry.repeat,
                                           render_entries(entry.entries, indent + "  "))
                             : render_call(entry);
  }
  return fmt::format("{}\n{}]", text, indent);
}

}  // namespace

Case replayed_case(std::string_view collective, DataType type, std::uint64_t bytes) {
  Case what{.collective = &step_named(collective), .bytes = bytes};
  if (what.collective->family == Family::training) {
    throw UsageError(
        "{} is a pattern of several calls. List these calls one by one, or use 'collbench run'.",
        what.collective->name);
  }
  if (what.collective->takes(kType)) what.type = type;
  if (what.collective->takes(kOp)) what.op = ReduceOp::sum;
  if (!what.collective->strategies.empty()) what.strategy = what.collective->strategies.front();
  return what;
}

Script parse_script(std::string_view bytes, const std::string& source) {
  const json document = parse_saved_json(bytes, source);
  try {
    return read_script(JsonRecord(document));
  } catch (const UsageError& error) {
    throw UsageError("{}: {}", source, error.what());
  }
}

std::string render_script(const Script& script) {
  std::string text = "{\n";
  const auto field = [&](std::string_view key, const ordered_json& value) {
    text += fmt::format("  \"{}\": {},\n", key, text_of(value));
  };
  field("workload_version", kVersion);
  field("name", script.name);
  if (script.parameters) field("parameters", *script.parameters);
  if (script.world_size) field("world_size", *script.world_size);
  if (script.parallelism) {
    field("parallel", script.parallelism->sizes_text());
    field("rank_order", script.parallelism->order_text());
  }
  if (!script.groups.empty()) field("groups", script.groups);
  field("assumptions", script.assumptions);
  if (script.traced_step_us) field("traced_step_us", *script.traced_step_us);
  if (script.traced_communication_us) {
    field("traced_communication_us", *script.traced_communication_us);
  }
  return fmt::format("{}  \"steps\": {}\n}}\n", text, render_entries(script.entries, "  "));
}

}  // namespace collbench
