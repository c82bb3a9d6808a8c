#include "reporters/writers/heat_map.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "reporters/escape.hpp"
#include "reporters/writers/wording.hpp"

namespace collbench {
namespace {

constexpr double kWidestMap = 920;
constexpr double kLargestCell = 42;
constexpr double kSmallestCellWithFigure = 30;
constexpr double kLineHeight = 12;
constexpr double kCharacterWidth = 6.8;
constexpr std::size_t kLongestName = 28;
constexpr std::size_t kMostTips = 5000;

/// A class of the page's style, and what it stands for.
using Shade = std::pair<std::string_view, std::string>;

Shade shade_of(const PairMatrix& matrix, const PairCell& cell) {
  if (cell.state == CellState::wrong) return {"wrong", "wrong data"};
  if (cell.state == CellState::dead) return {"dead", "dead"};
  if (cell.state == CellState::test_died) return {"died", "the test died"};
  if (cell.state == CellState::untested) return {"untested", "not tested"};
  if (!matrix.is_slow(cell)) {
    return cell.share > 1 + matrix.threshold ? Shade("h0", "faster")
                                             : Shade("h1", "near the median");
  }
  if (cell.share >= 0.75) return {"h2", "slow"};
  return cell.share >= 0.5 ? Shade("h3", "under 75% of the median")
                           : Shade("h4", "under half of the median");
}

struct Geometry {
  double cell;
  double margin;  // for the names, above and to the left

  double edge(std::size_t index) const { return margin + cell * static_cast<double>(index); }
  double middle(std::size_t index) const { return edge(index) + cell / 2; }
};

std::string short_name(const std::string& raw) {
  std::string name = one_line(raw);
  if (text_width(name) <= kLongestName) return name;
  // Names of one cluster differ at either end, by the host's number or a pod's suffix.
  const auto character_start = [&](std::size_t at) {
    while (text_width(name.substr(at, 1)) == 0) --at;
    return at;
  };
  return name.substr(0, character_start(kLongestName / 2)) + "…" +
         name.substr(character_start(name.size() - kLongestName / 2 + 1));
}

struct Label {
  std::string text;
  double place;  // along the map's edge
  bool suspect;
};

/// Those that fit without touching. A suspect moves on a little rather than be left out.
std::vector<Label> fitting(const std::vector<Label>& labels) {
  std::vector<Label> kept;
  double next_free = 0;
  for (const Label& label : labels) {
    if (!label.suspect || next_free > label.place + kLineHeight) continue;
    kept.push_back({label.text, std::max(label.place, next_free), true});
    next_free = kept.back().place + kLineHeight;
  }
  for (const Label& label : labels) {
    const auto touches = [&](const Label& other) {
      return std::abs(other.place - label.place) < kLineHeight;
    };
    if (!label.suspect && std::ranges::none_of(kept, touches)) kept.push_back(label);
  }
  std::ranges::sort(kept, {}, &Label::place);
  return kept;
}

double room_for(const std::vector<Label>& labels) {
  std::size_t longest = 0;
  for (const Label& label : labels) longest = std::max(longest, text_width(short_name(label.text)));
  return std::ceil(kCharacterWidth * static_cast<double>(longest)) + 12;
}

std::vector<Label> host_labels(const PairMatrix& matrix, const Geometry& at) {
  std::vector<Label> labels;
  labels.reserve(matrix.names.size());
  for (std::size_t i = 0; i < matrix.names.size(); ++i) {
    labels.push_back({matrix.names[i], at.middle(i), matrix.suspect[i]});
  }
  return labels;
}

std::vector<Label> switch_labels(const PairMatrix& matrix, const Geometry& at) {
  std::vector<Label> labels;
  labels.reserve(matrix.groups.size());
  for (const HostBlock& group : matrix.groups) {
    labels.push_back({group.name, (at.edge(group.first) + at.edge(group.end)) / 2, group.suspect});
  }
  return labels;
}

std::string names_svg(const PairMatrix& matrix, const Geometry& at) {
  std::string svg;
  for (const Label& label : fitting(host_labels(matrix, at))) {
    svg += fmt::format(R"svg(<text{0} x="{1}" y="{2}" text-anchor="end">{3}</text>)svg"
                       R"svg(<text{0} transform="translate({2} {1}) rotate(-90)">{3}</text>)svg",
                       label.suspect ? R"( class="suspect")" : "", at.margin - 6, label.place + 4,
                       escape_markup(short_name(label.text)));
  }
  return svg;
}

/// Lines between the switches, and their names to the right of their rows.
std::string switches_svg(const PairMatrix& matrix, const Geometry& at) {
  if (matrix.groups.empty()) return {};
  const double end = at.edge(matrix.names.size());
  std::string lines;
  for (const HostBlock& group : matrix.groups) {
    if (group.first == 0) continue;
    lines += fmt::format("M{0} {1}H{2}M{1} {0}V{3}", at.margin, at.edge(group.first), end + 6, end);
  }
  std::string svg = fmt::format(R"(<path class="between" d="{}"/>)", lines);
  for (const Label& label : fitting(switch_labels(matrix, at))) {
    svg += fmt::format(R"(<text class="switch{}" x="{}" y="{}"><title>{}</title>{}</text>)",
                       label.suspect ? " suspect" : "", end + 8, label.place + 4,
                       escape_markup(label.text), escape_markup(short_name(label.text)));
  }
  return svg;
}

/// One path for each shade, with runs of a row joined: a shape for each of 65,536 pairs would
/// stall the browser.
std::string background_svg(const PairMatrix& matrix, const Geometry& at) {
  std::map<std::string_view, std::string> paths;
  const std::size_t size = matrix.names.size();
  for (std::size_t from = 0; from < size; ++from) {
    for (std::size_t to = 0, end = 0; to < size; to = end) {
      const std::string_view shade = shade_of(matrix, matrix.at(from, to)).first;
      while (end < size && shade_of(matrix, matrix.at(from, end)).first == shade) ++end;
      paths[shade] += fmt::format("M{0} {1}h{2}v1H{0}z", to, from, end - to);
    }
  }
  std::string svg;
  for (const auto& [shade, path] : paths) {
    svg += fmt::format(R"(<path class="{}" d="{}"/>)", shade, path);
  }
  return fmt::format(R"svg(<g transform="translate({0} {0}) scale({1})">{2}</g>)svg", at.margin,
                     at.cell, svg);
}

std::string cell_svg(const PairMatrix& matrix, const Geometry& at, std::size_t from,
                     std::size_t to) {
  const PairCell& cell = matrix.at(from, to);
  const auto [shade, meaning] = shade_of(matrix, cell);
  const bool measured = cell.state == CellState::measured;
  const std::string tip =
      fmt::format("{} → {}: {}", matrix.names[from], matrix.names[to],
                  measured ? fmt::format("{}, {} of the median", format_speed(cell.gbytes_s),
                                         format_percent(cell.share))
                           : meaning);
  std::string svg = fmt::format(R"(<rect x="{0}" y="{1}" width="{2}" height="{2}"/>)", at.edge(to),
                                at.edge(from), at.cell);
  if (at.cell >= kSmallestCellWithFigure) {
    svg += fmt::format(R"(<text x="{}" y="{}">{}</text>)", at.middle(to), at.middle(from) + 4,
                       measured ? matrix.figure(cell) : std::string(shade));
  }
  return fmt::format(R"(<g class="cell {}"><title>{}</title>{}</g>)", shade, escape_markup(tip),
                     svg);
}

/// Cells with a tip: all of a small map, and the worst of a large one.
std::string cells_svg(const PairMatrix& matrix, const Geometry& at) {
  const std::size_t size = matrix.names.size();
  std::vector<std::size_t> chosen;
  for (std::size_t i = 0; i < matrix.cells.size(); ++i) {
    const PairCell& cell = matrix.cells[i];
    if (cell.state == CellState::untested) continue;
    const bool notable = cell.state != CellState::measured || matrix.is_slow(cell);
    if (notable || matrix.cells.size() <= kMostTips) chosen.push_back(i);
  }
  std::ranges::stable_sort(chosen, {}, [&](std::size_t i) {
    return matrix.cells[i].state == CellState::measured ? matrix.cells[i].share : 0;
  });
  chosen.resize(std::min(chosen.size(), kMostTips));
  std::ranges::reverse(chosen);  // so that the worst lie on top
  std::string svg;
  for (const std::size_t i : chosen) svg += cell_svg(matrix, at, i / size, i % size);
  return svg;
}

std::string key_html(const PairMatrix& matrix) {
  std::map<std::string_view, std::string> used;
  for (const PairCell& cell : matrix.cells) used.insert(shade_of(matrix, cell));
  std::string html;
  for (const char* shade : {"h0", "h1", "h2", "h3", "h4", "dead", "wrong", "died", "untested"}) {
    if (!used.contains(shade)) continue;
    html += fmt::format(R"(<span><b class="{}"></b>{}</span>)", shade, used[shade]);
  }
  return fmt::format("<p class=\"legend\">{}</p>\n", html);
}

}  // namespace

std::string heat_map_html(const PairMatrix& matrix) {
  const double margin = room_for(host_labels(matrix, {}));
  const double right_margin = matrix.groups.empty() ? 0 : room_for(switch_labels(matrix, {}));
  const auto size = static_cast<double>(matrix.names.size());
  const Geometry at{std::clamp(std::floor((kWidestMap - right_margin) / size), 2.0, kLargestCell),
                    margin};
  const double height = at.edge(matrix.names.size()) + 2 * kLineHeight;
  return fmt::format(R"({}<div class="scroll"><svg class="map{}" width="{}" height="{}" )"
                     R"(role="img" aria-label="Bandwidth of each pair">{}{}{}{}</svg></div>)"
                     "\n",
                     key_html(matrix), at.cell < kLineHeight ? " dense" : "", height + right_margin,
                     height, background_svg(matrix, at), cells_svg(matrix, at),
                     names_svg(matrix, at), switches_svg(matrix, at));
}

}  // namespace collbench
