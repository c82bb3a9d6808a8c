#include "reporters/readers/topology/topology.hpp"

#include <algorithm>

#include "collectives/core/host_list.hpp"
#include "collectives/core/text.hpp"
#include "reporters/readers/topology/formats.hpp"

namespace collbench {
namespace topology_files {
namespace {

/// No-break spaces come with text that was copied from a web page.
std::string with_plain_spaces(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\u00A0";
  std::string plain;
  for (std::size_t at = 0; (at = text.find(kNoBreakSpace)) != text.npos;) {
    plain.append(text.substr(0, at)) += ' ';
    text.remove_prefix(at + kNoBreakSpace.size());
  }
  return plain.append(text);
}

std::vector<Line> lines_of(std::string_view text) {
  std::vector<Line> lines;
  std::size_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    const bool is_comment = line.starts_with('#') || line.starts_with("//");
    if (!line.empty() && !is_comment) lines.push_back({number, line});
  }
  return lines;
}

void refuse_yaml(const Line& line) {
  const std::string_view text = trim(line.text.substr(line.text.starts_with('-') ? 1 : 0));
  if (text.starts_with("topology:")) {
    throw BadLine(line,
                  "Slurm's topology.yaml cannot be read. Save the output of `scontrol show "
                  "topology`, and use that file.");
  }
  if (text.starts_with("apiVersion:")) {
    throw BadLine(line, "YAML cannot be read. Use the output of `kubectl get nodes -o json`.");
  }
}

Topology read_lines(std::span<const Line> lines) {
  if (std::ranges::any_of(lines, is_slurm_line)) return read_slurm(lines);
  if (std::ranges::any_of(lines, is_ibnetdiscover_line)) return read_ibnetdiscover(lines);
  std::ranges::for_each(lines, refuse_yaml);
  return read_host_table(lines);
}

Topology read_text(std::string_view text, const std::string& source) {
  const std::vector<Line> lines = lines_of(text);
  if (!lines.empty() && lines.front().text.starts_with('{')) {
    return read_kubernetes_nodes(text, source);
  }
  try {
    return read_lines(lines);
  } catch (const BadLine& error) {
    throw UsageError("{}, {}", source, error.what());
  }
}

}  // namespace

std::string excerpt(std::string_view text) {
  const std::string_view start = first_characters(text, 60);
  std::string shown = fmt::format("'{}{}'", start, start.size() < text.size() ? "..." : "");
  std::ranges::replace_if(
      shown, [](unsigned char letter) { return letter < ' '; }, ' ');
  return shown;
}

std::vector<std::string> pieces_of(std::string_view text, std::string_view separators) {
  std::vector<std::string> pieces(1);
  bool is_quoted = false;
  bool is_in_brackets = false;
  for (const char letter : text) {
    if (letter == '[' || letter == ']') is_in_brackets = letter == '[';
    if (letter == '"') {
      is_quoted = !is_quoted;
    } else if (is_quoted || is_in_brackets || separators.find(letter) == separators.npos) {
      pieces.back() += letter;
    } else {
      pieces.emplace_back();
    }
  }
  for (std::string& piece : pieces) piece = std::string(trim(piece));
  return pieces;
}

std::vector<std::string> words_of(std::string_view text, std::string_view separators) {
  std::vector<std::string> words = pieces_of(text, separators);
  std::erase(words, "");
  return words;
}

std::vector<std::string> HostLists::expand(std::string_view list, const Line& line) {
  constexpr std::size_t kMostNames = 1'000'000;
  std::vector<std::string> names;
  try {
    names = expand_host_list(list, kMostNames);
  } catch (const UsageError& error) {
    throw BadLine(line, "in {}, {}.", excerpt(list), error.what());
  }
  names_ += names.size();
  if (names_ > kMostNames) {
    throw BadLine(line, "the lists up to here have more than {} names. Check their ranges.",
                  kMostNames);
  }
  return names;
}

}  // namespace topology_files

Topology parse_topology(std::string_view bytes, const std::string& source) {
  const std::string text = topology_files::with_plain_spaces(decode_text(bytes));
  Topology topology = topology_files::read_text(text, source);
  if (topology.attachments.empty()) {
    throw UsageError(
        "{} does not assign any host to a switch. Use topology.conf, the output of `scontrol show "
        "topology`, `ibnetdiscover` or `kubectl get nodes -o json`, or a list with a host and its "
        "switch on each line.",
        source);
  }
  topology.source = source;
  std::ranges::sort(topology.switches, host_order, &Switch::name);
  for (Switch& one : topology.switches) {
    std::ranges::sort(one.parents, host_order);
    one.parents.erase(std::unique(one.parents.begin(), one.parents.end()), one.parents.end());
  }
  return topology;
}

}  // namespace collbench
