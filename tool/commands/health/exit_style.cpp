#include "tool/commands/health/exit_style.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "collectives/core/files.hpp"
#include "collectives/core/text.hpp"
#include "collectives/health/verdict.hpp"
#include "tool/io/terminal.hpp"

namespace collbench {
namespace {

// In the order healthy, warning, fault, unknown. Slurm and NHC drain on any code but 0.
constexpr auto kStyles = std::to_array<ExitStyle>({{"slurm", "nhc", {0, 0, 1, 0}},
                                                   {"nagios", "", {0, 1, 2, 3}},
                                                   {"node-problem-detector", "npd", {0, 0, 1, 2}}});

bool is_nearly(std::string_view text, std::string_view name) {
  return nearest_name(text, {std::string(name)}).has_value();
}

const ExitStyle* style_near(std::string_view word) {
  const std::string_view value = split(word, '=').back();
  for (const ExitStyle& style : kStyles) {
    if (names_match(value, style.name, style.aliases) || is_nearly(value, style.name)) {
      return &style;
    }
  }
  return nullptr;
}

}  // namespace

const ExitStyle* parse_exit_style(std::string_view name) {
  return &row_named(kStyles, "exit style", name);
}

std::optional<int> fail_as_health_check(const std::vector<std::string>& words,
                                        std::string_view error) {
  const auto names_flag = [](std::string_view word) {
    return is_nearly(split(word, '=').front(), "--exit-style");
  };
  const auto flag = std::ranges::find_if(words, names_flag);
  if (flag == words.end() && (words.empty() || !is_nearly(words.front(), "health"))) {
    return std::nullopt;
  }
  for (auto word = flag == words.end() ? words.begin() : flag; word != words.end(); ++word) {
    if (const ExitStyle* style = style_near(*word)) return answer_unknown(*style, error);
  }
  // Slurm sets this in a prolog and an epilog.
  if (environment_variable("SLURM_SCRIPT_CONTEXT")) return answer_unknown(kStyles.front(), error);
  return std::nullopt;
}

int answer_unknown(const ExitStyle& style, std::string_view error) {
  // Not `print`, which throws when there is no standard output.
  dprintf(STDOUT_FILENO, "%s\n", make_health(HealthVerdict::unknown, error).summary.c_str());
  tell(error);
  return style.code_for(HealthVerdict::unknown);
}

}  // namespace collbench
