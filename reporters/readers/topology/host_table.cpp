// A plain list with a host and its switch on each line.
#include <algorithm>
#include <set>

#include "collectives/core/host_list.hpp"
#include "collectives/core/text.hpp"
#include "reporters/readers/topology/formats.hpp"

namespace collbench::topology_files {
namespace {

using Cells = std::vector<std::string>;

/// Where the values are. Without a heading, any separator will do and no cell is empty.
struct Columns {
  std::size_t host = 0;
  std::size_t leaf = 1;
  std::optional<std::size_t> adapter;
  std::size_t count = 2;
  std::optional<char> separator;
};

Cells cells_of(const Line& line, std::optional<char> separator) {
  const std::string_view text =
      line.text.substr(0, std::min(line.text.find(" #"), line.text.find("\t#")));
  return separator ? pieces_of(text, {&*separator, 1}) : words_of(text, " \t,;");
}

/// "Host", "host name" and "Host_Name" are all "host".
std::optional<std::size_t> column_named(const Cells& cells, const std::set<std::string>& names) {
  for (std::size_t column = 0; column < cells.size(); ++column) {
    std::string name = lowercase(cells[column]);
    std::erase_if(name, [](char letter) { return letter == ' ' || letter == '_'; });
    if (name.ends_with("name")) name.resize(name.size() - 4);
    if (names.contains(name)) return column;
  }
  return std::nullopt;
}

std::optional<Columns> heading_in(const Line& line) {
  const std::size_t found = line.text.find_first_of("\t,;");
  const auto separator = found == line.text.npos ? std::nullopt : std::optional(line.text[found]);
  const Cells cells = cells_of(line, separator);
  const auto host = column_named(cells, {"host", "hosts", "node", "nodes", "server"});
  auto leaf = column_named(cells, {"switch", "leaf", "leafswitch", "tor"});
  if (!leaf) leaf = column_named(cells, {"rack", "block"});
  if (!host || !leaf) return std::nullopt;
  const auto adapter = column_named(cells, {"adapter", "hca", "nic"});
  return Columns{*host, *leaf, adapter, cells.size(), separator};
}

Cells row_in(const Line& line, const Columns& columns) {
  Cells cells = cells_of(line, columns.separator);
  // Columns may be lined up with several tabs.
  if (cells.size() > columns.count && columns.separator == '\t') std::erase(cells, "");
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  if (cells.empty()) return cells;
  const bool fits = cells.size() <= columns.count;
  cells.resize(columns.count);
  if (!fits || cells[columns.host].empty() || cells[columns.leaf].empty()) {
    throw BadLine(line,
                  "{} is not a host and its switch. Write each line as in `node[01-04] leaf1`, or "
                  "use topology.conf, or the output of `scontrol show topology`, `ibnetdiscover` "
                  "or `kubectl get nodes -o json`.",
                  excerpt(line.text));
  }
  return cells;
}

}  // namespace

Topology read_host_table(std::span<const Line> lines) {
  constexpr std::size_t kMostTitleLines = 3;
  for (std::size_t line = 0; line < lines.size() && line <= kMostTitleLines; ++line) {
    if (!heading_in(lines[line])) continue;
    lines = lines.subspan(line);
    break;
  }

  Columns columns;
  Topology topology;
  HostLists lists;
  std::set<std::string> leaves;
  for (const Line& line : lines) {
    if (const std::optional<Columns> heading = heading_in(line)) {
      columns = *heading;
      continue;
    }
    const Cells cells = row_in(line, columns);
    if (cells.empty()) continue;
    const std::string& leaf = cells[columns.leaf];
    std::optional<std::string> adapter;
    if (columns.adapter && !cells[*columns.adapter].empty()) adapter = cells[*columns.adapter];
    for (std::string& host : lists.expand(cells[columns.host], line)) {
      if (!is_plain_host_name(host)) {
        throw BadLine(line, "{} is not a host name. Correct it, or start the line with #.",
                      excerpt(host));
      }
      topology.attachments.push_back({std::move(host), {}, adapter, {}, leaf});
    }
    if (leaves.insert(leaf).second) topology.switches.push_back({leaf, {}, {}});
  }
  return topology;
}

}  // namespace collbench::topology_files
