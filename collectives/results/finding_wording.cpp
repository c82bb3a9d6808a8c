#include "collectives/results/finding_wording.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <optional>

#include "collectives/core/figures.hpp"
#include "collectives/core/host_list.hpp"
#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"
#include "collectives/results/finding_texts.hpp"

namespace collbench {
namespace {

using Numbers = EvidenceValue::Numbers;
using Texts = EvidenceValue::Texts;

std::string format_value(std::string_view name, double number) {
  if (name.ends_with("_gbytes_s")) return format_speed(number, 4);
  if (name.ends_with("_us")) return format_time(number);
  if (name.ends_with("_s")) return format_duration(Seconds(number));
  if (name.ends_with("_share")) {
    const bool needs_decimal = number < 0.0995 || (number >= 0.995 && number < 1);
    return fmt::format("{:.{}f}%", 100 * number, needs_decimal ? 1 : 0);
  }
  return fmt::format("{:.1f}", number);
}

std::string format_value(std::string_view name, std::int64_t number) {
  return name.ends_with("_bytes") ? format_bytes(nominal_size(static_cast<std::uint64_t>(number)))
                                  : std::to_string(number);
}

std::string format_value(std::string_view name, const Texts& texts) {
  return name.ends_with("hosts") ? host_list(texts) : join_words(texts);
}

std::string format_value(std::string_view, const Numbers& ranks) {
  return describe_ranks(std::vector<int>(ranks.begin(), ranks.end()));
}

std::string format_value(std::string_view, const std::string& text) { return text; }
std::string format_value(std::string_view, bool) { return {}; }
std::string format_value(std::string_view, std::monostate) { return {}; }

/// Two lists side by side: "a by 1" and "b by 2".
template <class Second>
Texts paired(const Texts& firsts, std::string_view joint, const std::vector<Second>& seconds) {
  Texts pairs;
  for (std::size_t i = 0; i < std::min(firsts.size(), seconds.size()); ++i) {
    pairs.push_back(fmt::format("{}{}{}", firsts[i], joint, seconds[i]));
  }
  return pairs;
}

/// The evidence, and what else a text may name.
Evidence values_of(const Finding& finding) {
  constexpr std::size_t kMostValuesShown = 4;
  Evidence values = finding.evidence;
  values["case"] = finding.case_id;
  values["at"] = finding.at;
  if (const std::optional<Subject>& subject = finding.subject) {
    values.emplace(name_in(kSubjectTypes, subject->type), subject->name);
  }
  if (!finding.hosts.empty()) values["hosts"] = finding.hosts;
  if (!finding.ranks.empty()) {
    values["suspects"] = describe_ranks(finding.ranks) +
                         (finding.hosts.empty() ? "" : " (" + host_list(finding.hosts) + ")");
  }
  if (const std::optional<Mismatch>& mismatch = finding.mismatch) {
    values.insert({{"mismatch_rank", mismatch->rank},
                   {"wrong_elements", mismatch->wrong_elements},
                   {"first_index", mismatch->first_index},
                   {"expected", mismatch->expected},
                   {"actual", mismatch->actual}});
  }
  values["values_by_host"] = some_of(paired(evidence_as<Texts>(values, "values"), " on ",
                                            evidence_as<Texts>(values, "hosts_by_value")),
                                     kMostValuesShown);
  if (values.contains("bad_periods_began_at")) {
    values["bad_periods"] =
        some_of(paired(evidence_as<Texts>(values, "bad_periods_began_at"), " to ",
                       evidence_as<Texts>(values, "bad_periods_ended_at")));
  }
  values["counter_rises"] =
      paired(evidence_as<Texts>(values, "counters"), " by ", evidence_as<Numbers>(values, "rises"));
  return values;
}

std::string with_phrases(std::string text) {
  for (std::size_t at = text.find("{&"); at != text.npos; at = text.find("{&", at)) {
    const std::size_t end = text.find('}', at);
    text.replace(at, end + 1 - at, phrase_named(text.substr(at + 2, end - at - 2)));
  }
  return text;
}

/// Fills in a template, as finding_texts.hpp describes them.
class TemplateReader {
 public:
  TemplateReader(std::string_view text, const Finding& finding)
      : rest_(text), values_(values_of(finding)) {}

  std::string fill() { return read_choice().text; }

 private:
  struct Choice {
    std::string text;
    bool is_known = true;
  };

  /// Up to the '|' or ']' that ends it.
  Choice read_choice() {
    Choice choice;
    while (!rest_.empty() && rest_.front() != '|' && rest_.front() != ']') {
      const char letter = take();
      if (letter == '[') {
        choice.text += read_choices();
      } else if (letter == '{') {
        const std::optional<std::string> value = read_value();
        choice.text += value.value_or("unknown");
        choice.is_known &= value.has_value();
      } else {
        choice.text += letter;
      }
    }
    return choice;
  }

  std::string read_choices() {
    std::optional<std::string> chosen;
    do {
      Choice choice = read_choice();
      if (!chosen && choice.is_known) chosen = std::move(choice.text);
    } while (take() == '|');
    return chosen.value_or("");
  }

  std::optional<std::string> read_value() {
    const std::vector<std::string_view> parts = split(rest_.substr(0, rest_.find('}')), ':');
    rest_.remove_prefix(rest_.find('}') + 1);
    const std::string_view name = parts[0];
    const auto found = values_.find(name);
    if (found == values_.end() || found->second == EvidenceValue() || found->second == false) {
      return std::nullopt;
    }
    if (parts.size() > 1) {
      return counted(static_cast<std::size_t>(evidence_as<std::int64_t>(values_, name)), parts[1]);
    }
    return std::visit([&](const auto& value) { return format_value(name, value); },
                      found->second.value);
  }

  char take() {
    const char letter = rest_.at(0);
    rest_.remove_prefix(1);
    return letter;
  }

  std::string_view rest_;
  Evidence values_;
};

std::string message_template(const Finding& finding) {
  const std::optional<Reason> reason = reason_of(finding);
  if (!reason) return {};
  const FindingText& text = text_for(*reason);
  if (!text.is_cause_of_wrong_data) return with_phrases(std::string(text.message));
  return fmt::format("{}{}{}", kBeforeCauseOfWrongData, text.message, kAfterCauseOfWrongData);
}

}  // namespace

std::string message_of(const Finding& finding) {
  if (!finding.message.empty()) return finding.message;
  const std::string text = message_template(finding);
  return TemplateReader(text, finding).fill();
}

std::string advice_of(const Finding& finding) {
  const std::optional<Reason> reason = reason_of(finding);
  if (!reason || !finding.advice.empty()) return finding.advice;
  const std::string text = with_phrases(std::string(text_for(*reason).advice));
  return TemplateReader(text, finding).fill();
}

bool message_names(const Finding& finding, std::string_view value_name) {
  return message_template(finding).find(fmt::format("{{{}}}", value_name)) != std::string::npos;
}

}  // namespace collbench
