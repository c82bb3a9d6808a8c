// Slurm's topology.conf, and the output of `scontrol show topology`, which has the same keys.
#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "collectives/core/host_list.hpp"
#include "collectives/core/text.hpp"
#include "reporters/readers/line.hpp"
#include "reporters/readers/topology/formats.hpp"

namespace collbench::topology_files {
namespace {

using Names = std::vector<std::string>;

/// One line's values, by their keys in lower case.
struct Record {
  Line line;
  std::map<std::string, std::string> values;

  bool has(const std::string& key) const { return values.contains(key); }
  std::string value(const std::string& key) const {
    // scontrol prints a list that is not set as "(null)".
    return has(key) && values.at(key) != "(null)" ? values.at(key) : "";
  }
};

/// Slurm allows spaces around "=".
std::string without_spaces_at_equals(std::string_view text) {
  std::string joined;
  for (const std::string_view piece : split(text, '=')) joined += fmt::format("{}=", piece);
  joined.pop_back();
  return joined;
}

Record record_of(const Line& line, std::string_view text) {
  static const std::set<std::string> kKeys{
      "switchname", "switches",   "nodes",     "linkspeed",  "level",
      "blockname",  "blockindex", "blocksize", "blocksizes", "aggregatedblock"};
  Record record{line, {}};
  for (const std::string& word : words_of(without_spaces_at_equals(text))) {
    const std::size_t equals = word.find('=');
    const std::string key = lowercase(word.substr(0, equals));
    if (key == "include" || key == "ringname") {
      throw BadLine(line, "{} cannot be read. {}", excerpt(word),
                    key == "include" ? "Use the output of `scontrol show topology`."
                                     : "Use a list with a host and its switch on each line.");
    }
    if (equals == word.npos || !kKeys.contains(key)) {
      throw BadLine(line,
                    "{} is not a setting of topology.conf. Write SwitchName=NAME or "
                    "BlockName=NAME, then Nodes=LIST or Switches=LIST, with no spaces in a list.",
                    excerpt(word));
    }
    if (!record.values.emplace(key, word.substr(equals + 1)).second) {
      throw BadLine(line, "{} is given twice. Put each switch on a line of its own.",
                    excerpt(word.substr(0, equals)));
    }
  }
  return record;
}

/// A line that ends with a backslash goes on in the next.
std::vector<Record> records_of(std::span<const Line> lines) {
  std::vector<Record> records;
  for (std::size_t next = 0; next < lines.size();) {
    const Line& first = lines[next];
    std::string text;
    do {
      if (!text.empty()) text.pop_back();
      if (!text.ends_with(',')) text += ' ';
      text += trim(lines[next].text.substr(0, lines[next].text.find('#')));
    } while (++next < lines.size() && text.ends_with('\\'));
    records.push_back(record_of(first, text));
  }
  return records;
}

class SlurmReader {
 public:
  void read(const Record& record) {
    const std::string sizes = record.value("blocksizes") + record.value("blocksize");
    for (const std::string& size : words_of(sizes, ",")) add_block_size(size, record.line);
    if (record.has("blocksizes") || record.has("aggregatedblock")) return;

    const std::string name = record.value(record.has("blockname") ? "blockname" : "switchname");
    if (name.empty()) {
      throw BadLine(record.line, "no switch is named. Start with SwitchName= or BlockName=.");
    }
    Entry entry{record.line, lists_.expand(record.value("switches"), record.line), {}, {}};
    // For an upper switch, scontrol also lists all the hosts below it.
    if (entry.children.empty()) entry.hosts = lists_.expand(record.value("nodes"), record.line);
    const auto [known, is_new] = entries_.emplace(name, std::move(entry));
    if (!is_new) {
      throw BadLine(record.line, "{} is also defined on line {}. Keep one of the two lines.",
                    excerpt(name), known->second.line.number);
    }
    order_.push_back(name);
    if (record.has("blockname")) blocks_.push_back(name);
  }

  Topology finish() && {
    for (const std::string& name : order_) link_children_of(name);
    refuse_loops();
    aggregate_blocks();
    Topology topology;
    for (const std::string& name : order_) {
      Entry& entry = entries_.at(name);
      topology.switches.push_back({name, std::move(entry.parents), {}});
      for (std::string& host : entry.hosts) {
        topology.attachments.push_back({std::move(host), {}, {}, {}, name});
      }
    }
    return topology;
  }

 private:
  struct Entry {
    Line line;
    Names children;
    Names hosts;
    Names parents;
  };

  void add_block_size(const std::string& text, const Line& line) {
    const std::optional<std::size_t> size = logs::number<std::size_t>(text);
    if (!size || *size == 0) {
      throw BadLine(line, "{} is not a block size. Write it as in BlockSizes=18,36.",
                    excerpt(text));
    }
    block_sizes_.insert(*size);
  }

  void link_children_of(const std::string& name) {
    const Entry& entry = entries_.at(name);
    for (const std::string& child : entry.children) {
      const auto found = entries_.find(child);
      if (found == entries_.end()) {
        throw BadLine(entry.line,
                      "the switch {} is not defined. Add a line for it, or correct the name.",
                      excerpt(child));
      }
      found->second.parents.push_back(name);
    }
  }

  /// Removes the lowest layer again and again, which a loop survives.
  void refuse_loops() const {
    constexpr int kMostLayers = 16;
    std::set<std::string_view> left(order_.begin(), order_.end());
    for (int layer = 0; layer < kMostLayers; ++layer) {
      std::set<std::string_view> above;
      for (const std::string_view name : left) {
        const Names& parents = entries_.at(std::string(name)).parents;
        above.insert(parents.begin(), parents.end());
      }
      left = std::move(above);
    }
    if (left.empty()) return;
    throw BadLine(entries_.at(std::string(*left.begin())).line,
                  "the switches below {} form a loop, or more than {} layers. List only lower "
                  "switches in Switches=.",
                  excerpt(*left.begin()), kMostLayers);
  }

  /// Each larger block size joins neighbouring blocks, and Slurm names the result by their list.
  void aggregate_blocks() {
    Names tops = blocks_;
    std::size_t joined = 1;
    for (const std::size_t size : block_sizes_) {
      const std::size_t count = size / *block_sizes_.begin();
      if (count == joined || count % joined != 0) continue;
      joined = count;
      for (std::size_t first = 0; first < blocks_.size(); first += count) {
        const auto blocks =
            std::span(blocks_).subspan(first, std::min(count, blocks_.size() - first));
        const std::string name = host_list(blocks);
        if (!entries_.try_emplace(name).second) continue;  // the last one gained no blocks
        order_.push_back(name);
        for (std::string& top : std::span(tops).subspan(first, blocks.size())) {
          entries_.at(std::exchange(top, name)).parents = {name};
        }
      }
    }
  }

  HostLists lists_;
  std::map<std::string, Entry> entries_;
  Names order_;
  Names blocks_;
  std::set<std::size_t> block_sizes_;
};

}  // namespace

bool is_slurm_line(const Line& line) {
  const std::size_t equals = line.text.find('=');
  if (equals == line.text.npos) return false;
  const std::string key = lowercase(trim(line.text.substr(0, equals)));
  return key == "switchname" || key == "blockname" || key == "ringname";
}

Topology read_slurm(std::span<const Line> lines) {
  SlurmReader reader;
  for (const Record& record : records_of(lines)) reader.read(record);
  return std::move(reader).finish();
}

}  // namespace collbench::topology_files
