// The output of `ibnetdiscover`, and of `ibnetdiscover -p`.
#include <algorithm>
#include <map>
#include <set>

#include "collectives/core/text.hpp"
#include "reporters/readers/topology/formats.hpp"

namespace collbench::topology_files {
namespace {

constexpr std::size_t kGuidDigits = 16;

/// A switch, an adapter or a router.
struct Node {
  bool is_switch = false;
  std::string description;
  std::map<std::string, std::string> peers;  // the GUID at the other end, by port
};

using Nodes = std::map<std::string, Node>;  // by GUID

struct End {
  bool is_switch = false;
  std::string guid;
  std::string port;
  std::string_view description;
};

[[noreturn]] void refuse(const Line& line) {
  throw BadLine(line,
                "{} is not a complete line of ibnetdiscover's output. Save the output again, with "
                "no other text in it.",
                excerpt(line.text));
}

std::string guid_in(std::string_view digits, const Line& line) {
  const std::string guid = lowercase(digits);
  if (guid.empty() || guid.size() > kGuidDigits ||
      guid.find_first_not_of("0123456789abcdef") != guid.npos) {
    refuse(line);
  }
  return std::string(kGuidDigits - guid.size(), '0') + guid;
}

/// Removes the text up to the next `close` after an `open`, and returns what is between the two.
std::optional<std::string_view> take_between(std::string_view& text, char open, char close) {
  const std::size_t first = text.find(open);
  const std::size_t last = first == text.npos ? first : text.find(close, first + 1);
  if (last == text.npos) return std::nullopt;
  const std::string_view between = text.substr(first + 1, last - first - 1);
  text.remove_prefix(last + 1);
  return between;
}

Node& add_node(Nodes& nodes, const End& end) {
  Node& node = nodes[end.guid];
  node.is_switch = end.is_switch;
  if (node.description.empty()) node.description = trim(end.description);
  return node;
}

/// Each cable is listed from both ends, unless the output was cut or filtered.
void add_cable(Nodes& nodes, const End& first, const End& second) {
  add_node(nodes, first).peers[first.port] = second.guid;
  add_node(nodes, second).peers[second.port] = first.guid;
}

/// `"S-GUID"[PORT] ... # ... "DESCRIPTION"`, where a node's own line has no port.
End end_named_in(std::string_view text, const Line& line) {
  const std::optional<std::string_view> id = take_between(text, '"', '"');
  if (!id || id->size() < 2 || (*id)[1] != '-') refuse(line);
  End end{id->starts_with('S'), guid_in(id->substr(2), line), {}, {}};
  if (text.starts_with('[')) end.port = take_between(text, '[', ']').value_or("");
  end.description = take_between(text, '"', '"').value_or("");
  return end;
}

std::string_view first_word(const Line& line) {
  return line.text.substr(0, line.text.find_first_of(" \t"));
}

bool starts_a_record(const Line& line) {
  const std::string_view word = first_word(line);
  return (word == "Switch" || word == "Ca" || word == "Rt") &&
         line.text.find('"') != line.text.npos;
}

bool is_in_ports_form(const Line& line) {
  const std::string_view word = first_word(line);
  return word == "SW" || word == "CA" || word == "RT";
}

/// `TYPE LID PORT GUID WIDTH SPEED - TYPE LID PORT GUID ( 'NAME' - 'NAME' )`. A port without a
/// cable has only the first half.
void read_ports_form(const Line& line, Nodes& nodes) {
  const std::size_t names_at = line.text.find('\'');
  const std::vector<std::string> words = words_of(line.text.substr(0, names_at));
  const auto end_at = [&](std::size_t first, std::string_view description) {
    if (words.size() < first + 4 || !words[first + 3].starts_with("0x")) refuse(line);
    return End{words[first] == "SW", guid_in(words[first + 3].substr(2), line), words[first + 2],
               description};
  };
  const std::size_t names_end = line.text.rfind('\'');
  if (names_end == names_at) refuse(line);
  const std::string_view names = line.text.substr(names_at + 1, names_end - names_at - 1);
  const auto dash = static_cast<std::size_t>(std::ranges::find(words, "-") - words.begin());
  if (dash == words.size()) {
    add_node(nodes, end_at(0, names));
    return;
  }
  constexpr std::string_view kBetweenNames = "' - '";
  const std::size_t between = names.find(kBetweenNames);
  if (between == names.npos) refuse(line);
  add_cable(nodes, end_at(0, names.substr(0, between)),
            end_at(dash + 1, names.substr(between + kBetweenNames.size())));
}

Nodes read_nodes(std::span<const Line> lines) {
  Nodes nodes;
  std::optional<End> current;
  // Other lines are headings, or warnings that the tool printed among its output.
  for (const Line& line : lines) {
    if (starts_a_record(line)) {
      current = end_named_in(line.text, line);
      add_node(nodes, *current);
    } else if (is_in_ports_form(line)) {
      read_ports_form(line, nodes);
    } else if (line.text.find_first_of("0123456789") == 1 && line.text.starts_with('[')) {
      std::string_view rest = line.text;
      const std::optional<std::string_view> port = take_between(rest, '[', ']');
      const End peer = end_named_in(rest, line);
      if (!current || !port || peer.port.empty()) refuse(line);
      current->port = *port;
      add_cable(nodes, *current, peer);
    }
  }
  return nodes;
}

/// SHARP's aggregation nodes are parts of switches that look like adapters.
bool is_adapter(const Node& node) {
  return !node.is_switch && node.description.find("Aggregation Node") == std::string::npos;
}

/// "MF0;leaf-04:MQM9701/U1" is leaf-04, and "MF0;core:MCS8500/L01/U1" is core/L01.
std::string readable_name(std::string_view description) {
  if (!description.starts_with("MF0;")) return std::string(description);
  description.remove_prefix(4);
  const std::size_t colon = description.rfind(':');
  std::string name(description.substr(0, colon));
  if (colon == description.npos) return name;
  const std::vector<std::string_view> parts = split(description.substr(colon), '/');
  for (std::size_t part = 1; part < parts.size(); ++part) {
    if (parts[part] != "U1") name += fmt::format("/{}", parts[part]);
  }
  return name;
}

bool is_factory_text(std::string_view description) {
  return description.find("Mellanox") != description.npos ||
         description.find("ConnectX") != description.npos;
}

/// By GUID. A switch with no name of its own is named by its GUID, as ibnetdiscover does.
std::map<std::string, std::string> switch_names(const Nodes& nodes) {
  std::map<std::string, std::string> names;
  std::map<std::string, int> uses;
  for (const auto& [guid, node] : nodes) {
    if (node.is_switch) ++uses[names[guid] = readable_name(node.description)];
  }
  for (auto& [guid, name] : names) {
    if (name.empty() || is_factory_text(name)) {
      name = "S-" + guid;
    } else if (uses[name] > 1) {
      name += "-" + guid;
    }
  }
  return names;
}

struct Cabling {
  int adapters = 0;
  std::map<std::string, int> cables;  // by the GUID of the other switch

  std::set<std::string> neighbours() const {
    std::set<std::string> guids;
    for (const auto& [guid, count] : cables) guids.insert(guid);
    return guids;
  }
};

using Cablings = std::map<std::string, Cabling>;  // of each switch, by GUID

Cablings cablings_of(const Nodes& nodes) {
  Cablings cablings;
  for (const auto& [guid, node] : nodes) {
    if (!node.is_switch) continue;
    Cabling& cabling = cablings[guid];
    for (const auto& [port, peer] : node.peers) {
      if (nodes.at(peer).is_switch) ++cabling.cables[peer];
      if (is_adapter(nodes.at(peer))) ++cabling.adapters;
    }
  }
  return cablings;
}

/// A spine may have a few hosts too, such as the subnet manager's. Then most of its neighbours have
/// more.
bool is_leaf(const Cabling& cabling, const Cablings& cablings) {
  std::size_t fuller = 0;
  for (const auto& [guid, count] : cabling.cables) {
    if (cablings.at(guid).adapters > cabling.adapters) ++fuller;
  }
  return cabling.adapters > 0 && (fuller < 2 || 2 * fuller <= cabling.cables.size());
}

/// The number of cables between each switch and the nearest leaf.
std::map<std::string, int> layers_of(const Cablings& cablings) {
  std::set<std::set<std::string>> above_leaves;
  for (const auto& [guid, cabling] : cablings) {
    if (is_leaf(cabling, cablings)) above_leaves.insert(cabling.neighbours());
  }
  std::map<std::string, int> layers;
  std::vector<std::string> queue;
  for (const auto& [guid, cabling] : cablings) {
    // A switch that is cabled as a leaf is one, even while all its hosts are off.
    if (!above_leaves.contains(cabling.neighbours())) continue;
    layers[guid] = 0;
    queue.push_back(guid);
  }
  for (std::size_t next = 0; next < queue.size(); ++next) {
    const int layer = layers.at(queue[next]);
    for (const auto& [guid, count] : cablings.at(queue[next]).cables) {
      if (layers.emplace(guid, layer + 1).second) queue.push_back(guid);
    }
  }
  return layers;
}

/// Hosts describe an adapter as "HOST mlx5_0" or "HOST HCA-1".
Attachment attachment_of(const std::string& guid, const Node& adapter, const std::string& leaf) {
  Attachment attachment{{}, {}, {}, guid, leaf};
  if (is_factory_text(adapter.description)) return attachment;
  const std::vector<std::string> words = words_of(adapter.description);
  if (!words.empty()) attachment.host = words[0];
  if (words.size() > 1) attachment.adapter = words[1];
  return attachment;
}

}  // namespace

bool is_ibnetdiscover_line(const Line& line) {
  const auto has = [&](std::string_view text) { return line.text.find(text) != line.text.npos; };
  return (starts_a_record(line) && (has("\"S-") || has("\"H-"))) ||
         (is_in_ports_form(line) && has(" 0x"));
}

Topology read_ibnetdiscover(std::span<const Line> lines) {
  const Nodes nodes = read_nodes(lines);
  const std::map<std::string, std::string> names = switch_names(nodes);
  const Cablings cablings = cablings_of(nodes);
  std::map<std::string, int> layers = layers_of(cablings);
  Topology topology;
  for (const auto& [guid, cabling] : cablings) {
    Switch& one = topology.switches.emplace_back(Switch{names.at(guid), {}, {}});
    for (const auto& [other, cables] : cabling.cables) {
      if (layers[other] <= layers[guid]) continue;
      one.parents.push_back(names.at(other));
      one.uplinks = one.uplinks.value_or(0) + cables;
    }
  }
  for (const auto& [guid, node] : nodes) {
    if (!is_adapter(node)) continue;
    for (const auto& [port, peer] : node.peers) {
      if (!nodes.at(peer).is_switch) continue;
      topology.attachments.push_back(attachment_of(guid, node, names.at(peer)));
    }
  }
  return topology;
}

}  // namespace collbench::topology_files
