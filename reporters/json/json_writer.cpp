#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "collectives/core/text.hpp"
#include "collectives/results/finding_wording.hpp"
#include "reporters/json/history_fields.hpp"
#include "reporters/json/json.hpp"
#include "reporters/json/json_fields.hpp"
#include "reporters/json/tuning_fields.hpp"
#include "reporters/json/workload_fields.hpp"

namespace collbench {
namespace {

/// With five samples, a row of `pairs` takes about 500.
constexpr std::size_t kAmpleBytesPerPair = 600;

template <class T>
bool is_empty(const T& member) {
  if constexpr (requires { member.has_value(); }) return !member.has_value();
  if constexpr (requires { member.empty(); }) return member.empty();
  return false;
}

/// Writes straight to text: a tree of a million results would take gigabytes. Each element of a
/// list is one line, so that grep and diff work on a report.
class Writer {
 public:
  std::string document(std::span<const Report> reports) && {
    // Text that grows is copied, which would double the gigabytes of a large diagnosis.
    std::size_t pairs = 0;
    for (const Report& report : reports) pairs += report.pairs.size();
    text_.reserve(pairs * kAmpleBytesPerPair);
    if (reports.size() == 1) {
      write(reports.front());
    } else {
      write_list(reports);
    }
    text_ += '\n';
    return std::move(text_);
  }

 private:
  void write(std::string_view text) {
    const auto plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
    if (std::ranges::all_of(text, plain)) {
      text_.append(1, '"').append(text).append(1, '"');
    } else {
      text_ += nlohmann::json(valid_utf8(text)).dump(-1, ' ', /*ensure_ascii=*/true);
    }
  }

  void write(const std::string& text) { write(std::string_view(text)); }
  void write(bool value) { text_ += value ? "true" : "false"; }
  void write(json::SchemaVersion) { write(kSchemaVersion); }

  void write(std::monostate) { text_ += "null"; }

  void write(const EvidenceValue& item) {
    std::visit([this](const auto& value) { this->write(value); }, item.value);
  }

  void write(Finding finding) {
    finding.subject = subject_of(finding);
    finding.advice = advice_of(finding);
    finding.message = message_of(finding);
    write_record(finding);
  }

  template <class Value, class Order>
  void write(const std::map<std::string, Value, Order>& properties) {
    open('{');
    for (const auto& [name, value] : properties) {
      start_item();
      write(name);
      text_ += ": ";
      write(value);
    }
    close('}');
  }

  template <class T>
  void write(const std::optional<T>& value) {
    if (value) return write(*value);
    text_ += "null";
  }

  template <class T>
  void write(const std::vector<T>& list) {
    write_list(std::span(list));
  }

  template <class T>
  void write(const T& value) {
    if constexpr (std::is_enum_v<T>) {
      write(name_in(json::names_of(value), value));
    } else if constexpr (std::is_arithmetic_v<T>) {
      write_number(value);
    } else {
      write_record(value);
    }
  }

  template <class T>
  void write_record(const T& record) {
    open('{');
    json::each_field(
        record, [this](std::string_view name, const auto& member, json::Presence presence = {}) {
          if (presence == json::kOmittedIfEmpty && is_empty(member)) return;
          this->start_field(name);
          this->write(member);
        });
    close('}');
  }

  template <class T>
  void write_number(T number) {
    if (!std::isfinite(number)) return write(std::monostate());
    std::array<char, 32> digits{};
    text_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
  }

  template <class T>
  void write_list(std::span<const T> list) {
    const bool was_one_line = one_line_;
    open('[');
    for (const T& element : list) {
      start_item();
      one_line_ = !std::is_same_v<T, Report>;
      write(element);
      one_line_ = was_one_line;
    }
    close(']');
  }

  void open(char bracket) {
    text_ += bracket;
    ++depth_;
    empty_ = true;
  }

  void close(char bracket) {
    --depth_;
    if (!empty_ && !one_line_) new_line();
    text_ += bracket;
    empty_ = false;
  }

  void start_item() {
    if (!empty_) text_ += one_line_ ? ", " : ",";
    if (!one_line_) new_line();
    empty_ = false;
  }

  void start_field(std::string_view name) {
    start_item();
    text_.append(1, '"').append(name).append("\": ");
  }

  void new_line() { text_.append(1, '\n').append(2 * depth_, ' '); }

  std::string text_;
  std::size_t depth_ = 0;
  bool empty_ = true;  // the innermost open object or list
  bool one_line_ = false;
};

}  // namespace

std::string render_json(std::span<const Report> reports) { return Writer().document(reports); }

}  // namespace collbench
