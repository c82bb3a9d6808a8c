#include <fmt/format.h>

#include <cmath>
#include <istream>
#include <limits>
#include <memory>
#include <nlohmann/json.hpp>
#include <utility>

#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"
#include "collectives/core/utc_time.hpp"
#include "reporters/escape.hpp"
#include "reporters/json/history_fields.hpp"
#include "reporters/json/json.hpp"
#include "reporters/json/json_fields.hpp"
#include "reporters/json/migrations.hpp"
#include "reporters/json/tuning_fields.hpp"
#include "reporters/json/workload_fields.hpp"

namespace collbench {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kDeepestNesting = 64;
constexpr std::size_t kLongestQuote = 60;

/// Where a value of the text goes. A report is filled as it is parsed, because a tree of a million
/// results would take gigabytes. This base ignores what it is given, as for an unknown field.
class Slot {
 public:
  virtual ~Slot() = default;
  /// Takes a scalar, or the empty object or list that its contents will follow. False: no fit.
  virtual bool take(const Json& /*value*/) { return true; }
  virtual std::string expected() const { return {}; }
  /// For the next member or element.
  virtual std::unique_ptr<Slot> inner(const std::string& /*name*/) {
    return std::make_unique<Slot>();
  }
  /// A required member that did not come.
  virtual std::optional<std::string_view> missing() const { return std::nullopt; }
};

template <class T>
class SlotFor;

template <class T>
std::unique_ptr<Slot> slot_for(T& target, bool required = false) {
  return std::make_unique<SlotFor<T>>(target, required);
}

template <class T>
constexpr bool kIsList = false;
template <class T>
constexpr bool kIsList<std::vector<T>> = true;

template <class T>
T& present(T& value) {
  return value;
}
template <class T>
T& present(std::optional<T>& value) {
  return value ? *value : value.emplace();
}

/// Tools that hold every number as a double write 1024 as 1024.0, so that is whole too.
template <class T>
bool take_whole(const Json& value, T& number) {
  const auto keep = [&](auto whole) {
    number = static_cast<T>(whole);
    return std::in_range<T>(whole);
  };
  if (value.is_number_unsigned()) return keep(value.get<std::uint64_t>());
  if (!value.is_number()) return false;
  const auto real = value.get<double>();
  return real == std::trunc(real) && std::abs(real) < 0x1p63 && keep(value.get<std::int64_t>());
}

template <class T>
bool take_name(const Json& value, T& choice) {
  for (const auto& row : json::names_of(choice)) {
    if (value.is_string() && value.get_ref<const std::string&>() == row.name) {
      choice = row.value;
      return true;
    }
  }
  return false;
}

bool take_version(const Json& value) {
  int version = 0;
  if (value.is_number() && value.get<double>() > kSchemaVersion) {
    throw UsageError(
        "the report has schema_version {}, and this collbench reads up to {}. Use a newer one.",
        value.dump(), kSchemaVersion);
  }
  return take_whole(value, version) && version >= 1;
}

/// A value of a finding's evidence, or the next element of a list there. A shape that this release
/// does not know is ignored, like an unknown field.
class EvidenceSlot final : public Slot {
 public:
  EvidenceSlot(EvidenceValue& target, bool is_element) : target_(target), is_element_(is_element) {}

  bool take(const Json& value) override {
    std::int64_t whole = 0;
    if (is_element_) {
      if (value.is_string()) append(value.get<std::string>());
      if (take_whole(value, whole)) append(whole);
    } else if (value.is_array()) {
      target_ = EvidenceValue::Texts();
      is_list_ = true;
    } else if (value.is_number()) {
      target_ = take_whole(value, whole) ? EvidenceValue(whole) : value.get<double>();
    } else if (value.is_string() || value.is_boolean()) {
      target_ = value.is_string() ? EvidenceValue(value.get<std::string>()) : value.get<bool>();
    }
    return true;
  }

  std::unique_ptr<Slot> inner(const std::string& name) override {
    return is_list_ ? std::make_unique<EvidenceSlot>(target_, true) : Slot::inner(name);
  }

 private:
  template <class Element>
  void append(Element element) {
    using List = std::vector<Element>;
    if (!std::holds_alternative<List>(target_.value)) target_ = List();
    std::get<List>(target_.value).push_back(std::move(element));
  }

  EvidenceValue& target_;
  bool is_element_;
  bool is_list_ = false;
};

template <class T>
class SlotFor final : public Slot {
  using Value = std::remove_cvref_t<decltype(present(std::declval<T&>()))>;
  template <class Other>
  static constexpr bool kIs = std::is_same_v<Value, Other>;
  static constexpr bool kIsRecord = std::is_class_v<Value> && !kIsList<Value> &&
                                    !kIs<std::string> && !kIs<Properties> && !kIs<Evidence> &&
                                    !kIs<json::SchemaVersion>;

 public:
  // The version has no member to refer to.
  SlotFor(T& target, bool required)
      : target_(kIs<json::SchemaVersion> ? nullptr : &target), required_(required) {}

  bool take(const Json& value) override {
    if constexpr (kIs<json::SchemaVersion>) {
      return take_version(value);
    } else {
      if (!value.is_null()) return take_present(value, present(*target_));
      // A number that was not finite must not come back as 0.
      if constexpr (std::is_same_v<T, double>) *target_ = std::numeric_limits<T>::quiet_NaN();
      return !required_;
    }
  }

  std::string expected() const override {
    if constexpr (std::is_enum_v<Value>) {
      std::vector<std::string> names;
      for (const auto& row : json::names_of(Value{})) names.emplace_back(row.name);
      return join_words(names, "or");
    }
    if (kIs<std::string>) return "text";
    if (kIs<bool>) return "true or false";
    if (kIs<double>) return "a number";
    if (kIsRecord || kIs<Properties> || kIs<Evidence>) return "an object";
    return kIsList<Value> ? "a list" : "a whole number in range";
  }

  std::unique_ptr<Slot> inner(const std::string& name) override {
    std::unique_ptr<Slot> slot;
    if constexpr (kIsList<Value>) {
      slot = slot_for(target_->emplace_back(), /*required=*/true);
    } else if constexpr (kIs<Properties>) {
      slot = slot_for((*target_)[name]);
    } else if constexpr (kIs<Evidence>) {
      slot = std::make_unique<EvidenceSlot>((*target_)[name], false);
    } else if constexpr (kIsRecord) {
      json::each_field(present(*target_),
                       [&](std::string_view field, auto& member, json::Presence presence = {}) {
                         if (field != name) return;
                         const bool required = presence == json::kRequired;
                         slot = slot_for(member, required);
                         if (required) std::erase(missing_, field);
                       });
    }
    return slot ? std::move(slot) : Slot::inner(name);
  }

  std::optional<std::string_view> missing() const override {
    return missing_.empty() ? std::nullopt : std::optional(missing_.front());
  }

 private:
  bool take_present(const Json& value, Value& target) {
    if constexpr (kIs<std::string> || kIs<bool> || kIs<double>) {
      const bool fits = kIs<double> ? value.is_number()
                        : kIs<bool> ? value.is_boolean()
                                    : value.is_string();
      if (fits) value.get_to(target);
      return fits;
    } else if constexpr (std::is_enum_v<Value>) {
      return take_name(value, target);
    } else if constexpr (std::is_integral_v<Value>) {
      return take_whole(value, target);
    } else if constexpr (kIsRecord) {
      json::each_field(target, [this](std::string_view field, auto&, json::Presence presence = {}) {
        if (presence == json::kRequired) missing_.push_back(field);
      });
      return value.is_object();
    } else {
      return kIsList<Value> ? value.is_array() : value.is_object();
    }
  }

  T* target_;
  bool required_;
  std::vector<std::string_view> missing_;
};

class Parser final : public Json::json_sax_t {
 public:
  std::vector<Report> parse(std::istream& text) && {
    Json::sax_parse(text, this);
    // Held back until now, as a newer schema_version further on would explain it.
    if (problem_) throw UsageError("{}. Give a report as collbench wrote it.", *problem_);
    if (reports_.empty()) throw UsageError("the list holds no report. Give a file with one.");
    return std::move(reports_);
  }

  bool null() override { return scalar(nullptr); }
  bool boolean(bool value) override { return scalar(value); }
  bool number_integer(number_integer_t value) override { return scalar(value); }
  bool number_unsigned(number_unsigned_t value) override { return scalar(value); }
  bool number_float(number_float_t value, const string_t&) override { return scalar(value); }
  bool string(string_t& value) override { return scalar(std::move(value)); }
  bool binary(binary_t&) override { return false; }
  bool start_object(std::size_t) override { return open(Json::object()); }
  bool start_array(std::size_t) override { return open(Json::array()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(string_t& name) override {
    open_.back().name = name;
    return true;
  }

  bool parse_error(std::size_t, const std::string&, const Json::exception& error) override {
    std::string_view cause = error.what();
    cause.remove_prefix(cause.find(' ') + 1);  // the library's error number
    throw UsageError("not valid JSON: {}. Check that the file is whole.",
                     cause.substr(0, cause.find("; last read")));
  }

 private:
  struct Container {
    std::unique_ptr<Slot> slot;
    bool is_list = false;
    std::string name;  // of the member being read
    std::size_t items = 0;
  };

  std::unique_ptr<Slot> place(const Json& value) {
    std::unique_ptr<Slot> slot;
    if (open_.empty()) {
      slot = value.is_array() ? slot_for(reports_) : slot_for(reports_.emplace_back(), true);
    } else {
      ++open_.back().items;
      slot = open_.back().slot->inner(open_.back().name);
    }
    if (slot->take(value)) return slot;
    if (!problem_) problem_ = fmt::format("{} must be {}", path(), slot->expected());
    return std::make_unique<Slot>();
  }

  bool scalar(const Json& value) { return place(value) != nullptr; }

  bool open(const Json& container) {
    if (open_.size() == kDeepestNesting) {
      throw UsageError("{} is nested past {} levels. Give a report as collbench wrote it.",
                       first_characters(path(), kLongestQuote), kDeepestNesting);
    }
    open_.push_back({.slot = place(container), .is_list = container.is_array()});
    return true;
  }

  bool close() {
    const auto missing = open_.back().slot->missing();
    open_.pop_back();
    if (missing && !problem_) problem_ = fmt::format("{} has no '{}'", path(), *missing);
    return true;
  }

  /// "results[3].time_us.median".
  std::string path() const {
    std::string text;
    for (const Container& level : open_) {
      if (level.is_list) {
        text += fmt::format("[{}]", std::max<std::size_t>(level.items, 1) - 1);
      } else {
        text += (text.empty() ? "" : ".") + one_line(first_characters(level.name, kLongestQuote));
      }
    }
    return text.empty() ? "the report" : text;
  }

  std::vector<Report> reports_;
  std::vector<Container> open_;
  std::optional<std::string> problem_;
};

class Pieces final : public std::streambuf {
 public:
  explicit Pieces(const std::function<std::string()>& next_piece) : next_piece_(next_piece) {}

 private:
  int_type underflow() override {
    piece_ = next_piece_();
    setg(piece_.data(), piece_.data(), piece_.data() + piece_.size());
    return piece_.empty() ? traits_type::eof() : traits_type::to_int_type(piece_.front());
  }

  const std::function<std::string()>& next_piece_;
  std::string piece_;
};

}  // namespace

std::vector<Report> parse_json_reports(std::string_view text) {
  return parse_json_reports([&] {
    std::string piece(text.substr(0, kMiB));
    text.remove_prefix(piece.size());
    return piece;
  });
}

std::vector<Report> parse_json_reports(const std::function<std::string()>& next_piece) {
  Pieces pieces(next_piece);
  std::istream text(&pieces);
  std::vector<Report> reports = Parser().parse(text);
  for (Report& report : reports) {
    migrate(report);
    // A script may have rewritten it in local time, and runs are put in order by this text.
    std::optional<std::string>& start = report.run.started_at;
    if (const auto time = parse_time(start.value_or(""))) start = format_utc(time->utc);
  }
  return reports;
}

}  // namespace collbench
