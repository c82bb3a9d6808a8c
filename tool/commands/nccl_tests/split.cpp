#include "tool/commands/nccl_tests/split.hpp"

#include <charconv>

#include "collectives/core/text.hpp"
#include "reporters/readers/vocabulary.hpp"

namespace collbench {
namespace {

struct Split {
  char operation = '&';
  std::uint64_t operand = 0;

  std::uint64_t colour_of(std::uint64_t process) const {
    if (operation == '&') return process & operand;
    if (operation == '|') return process | operand;
    return operation == '%' ? process % operand : process / operand;
  }
};

std::optional<std::uint64_t> parse_operand(std::string_view text, int base) {
  text = trim(text);
  if (text.starts_with("0x") || (base == 10 && text.starts_with("0b"))) {
    base = text[1] == 'x' ? 16 : 2;
    text.remove_prefix(2);
  }
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value)
                                                                  : std::nullopt;
}

Split parse_split(const std::string& text) {
  constexpr std::array<Named<char>, 4> kOperations{
      {{'&', "and", "&"}, {'|', "or", "|"}, {'%', "mod", "%"}, {'/', "div", "/"}}};
  const std::string lower = lowercase(text);
  const std::size_t digits = std::min(lower.find_first_of("-0123456789"), lower.size());
  const auto* operation = find_named(kOperations, lower.substr(0, digits));
  const auto operand = parse_operand(lower.substr(digits), 10);
  if (operation == nullptr || !operand ||
      (*operand == 0 && (operation->value == '%' || operation->value == '/'))) {
    throw UsageError(
        "NCCL_TESTS_SPLIT='{}' is not valid. Write it like 'MOD 8', 'DIV 8', 'AND 0x7' or 'OR "
        "0x7'.",
        text);
  }
  return {operation->value, *operand};
}

Split read_split(const Environment& environment) {
  if (const auto text = environment("NCCL_TESTS_SPLIT_MASK")) {
    if (const auto mask = parse_operand(lowercase(*text), 16)) return {'&', *mask};
    throw UsageError("NCCL_TESTS_SPLIT_MASK='{}' is not a mask. Write it in hexadecimal, like 0x7.",
                     *text);
  }
  const auto text = environment("NCCL_TESTS_SPLIT");
  return text ? parse_split(*text) : Split();
}

}  // namespace

std::string groups_of_split(const Environment& environment, int processes, int ranks_per_process) {
  const Split split = read_split(environment);
  std::vector<std::uint64_t> colours;
  for (int process = 0; process < processes; ++process) {
    colours.insert(colours.end(), static_cast<std::size_t>(ranks_per_process),
                   split.colour_of(static_cast<std::uint64_t>(process)));
  }
  return logs::layout_of_colours(colours).name;
}

}  // namespace collbench
