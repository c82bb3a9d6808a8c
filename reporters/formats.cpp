#include "reporters/formats.hpp"

#include <array>
#include <filesystem>

#include "collectives/core/text.hpp"
#include "reporters/json/json.hpp"
#include "reporters/writers/console.hpp"
#include "reporters/writers/summary.hpp"
#include "reporters/writers/writers.hpp"

namespace collbench {
namespace {

template <auto render>
constexpr Format text_format(std::string_view name, std::string_view aliases,
                             std::string_view extension) {
  return {name, aliases, extension,
          [](std::span<const Report> reports) { return render(reports, Colour::off); },
          [](std::span<const Report> reports) { return render(reports, Colour::on); }};
}

constexpr std::array kFormats{
    text_format<render_console>("console", "text txt table", ".txt"),
    text_format<render_summary>("summary", "", ".summary"),
    Format{"json", "", ".json", render_json},
    Format{"markdown", "md", ".md", render_markdown},
    Format{"html", "htm", ".html", render_html},
    Format{"csv", "", ".csv", render_csv},
    Format{"junit", "xml", ".xml", render_junit},
    Format{"prometheus", "prom", ".prom", render_prometheus},
};

constexpr std::array kAcceptanceFormats{
    text_format<render_acceptance_console>("console", "", ".txt"),
    text_format<render_acceptance_summary>("summary", "", ".summary"),
    Format{"markdown", "", ".md", render_acceptance_markdown},
    Format{"html", "", ".html", render_acceptance_html},
};

}  // namespace

std::span<const Format> all_formats() { return kFormats; }

const Format& format_named(std::string_view name) { return row_named(kFormats, "format", name); }

const Format* for_acceptance(const Format* format) {
  const Format* own = find_named(kAcceptanceFormats, format->name);
  return own != nullptr ? own : format;
}

const Format& format_for_file(std::string_view path) {
  const std::string ending = std::filesystem::path(path).extension();
  if (ending.size() > 1) {
    if (const Format* format = find_named(kFormats, ending.substr(1))) return *format;
  }
  std::vector<std::string> endings;
  endings.reserve(kFormats.size());
  for (const Format& format : kFormats) endings.emplace_back(format.extension);
  throw UsageError("the extension of '{}' names no format. Use {}.", path,
                   join_words(endings, "or"));
}

}  // namespace collbench
