#include "reporters/readers/pytorch/json_document.hpp"

#include <istream>
#include <nlohmann/json.hpp>

#include "collectives/core/errors.hpp"
#include "collectives/core/units.hpp"
#include "reporters/readers/read.hpp"

namespace collbench::pytorch {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kStreamedDepth = 2;

class Builder final : public Json::json_sax_t {
 public:
  Builder(Document& document, std::string_view streamed, const TakeElement& take)
      : kept_(document), streamed_(streamed), take_(take) {}

  Value root() const { return values_.front(); }

  bool null() override { return add({}); }
  bool boolean(bool value) override { return add(Value::of_whole(value ? 1 : 0)); }
  bool number_integer(number_integer_t value) override { return add(Value::of_whole(value)); }
  bool number_unsigned(number_unsigned_t value) override {
    return add(Value::of_whole(static_cast<std::int64_t>(value)));
  }
  bool number_float(number_float_t value, const string_t&) override {
    return add(Value::of_real(value));
  }
  bool string(string_t& value) override {
    count_bytes(value.size());
    return add(target().add_text(value));
  }
  bool key(string_t& name) override {
    if (firsts_.size() == 1) is_at_streamed_key_ = name == streamed_;
    return string(name);
  }
  bool binary(binary_t&) override { return false; }
  bool start_object(std::size_t) override { return open(); }
  bool start_array(std::size_t) override { return open(); }
  bool end_object() override { return close(Value::Type::dictionary); }
  bool end_array() override { return close(Value::Type::list); }

  bool parse_error(std::size_t position, const std::string&,
                   const Json::exception& error) override {
    const std::string_view cause = error.what();
    if (cause.find("end of input") != cause.npos || cause.find("missing closing") != cause.npos) {
      throw UsageError("it is truncated");
    }
    throw UsageError("it is not valid JSON at byte {}", position);
  }

 private:
  bool is_in_element() const { return is_at_streamed_key_ && firsts_.size() >= kStreamedDepth; }
  Document& target() { return is_in_element() ? element_ : kept_; }

  void count_bytes(std::size_t count) {
    std::size_t& total = is_in_element() ? element_bytes_ : kept_bytes_;
    total += count;
    if (total > kLargestInputBytes) {
      throw UsageError("it is larger than the limit of {}", format_bytes(kLargestInputBytes));
    }
  }

  bool add(Value value) {
    count_bytes(2);  // the least that a value and its comma take
    if (is_in_element() && firsts_.size() == kStreamedDepth) {
      take_(element_, value);
      element_.clear();
      element_bytes_ = 0;
    } else {
      values_.push_back(value);
    }
    return true;
  }

  bool open() {
    require_room_to_nest(firsts_.size());
    firsts_.push_back(values_.size());
    return true;
  }

  bool close(Value::Type type) {
    const std::size_t first = firsts_.back();
    firsts_.pop_back();
    const Value container = target().add_container(type);
    target().append(container, std::span(values_).subspan(first));
    values_.resize(first);
    return add(container);
  }

  Document& kept_;
  Document element_;
  std::size_t kept_bytes_ = 0;
  std::size_t element_bytes_ = 0;
  std::string_view streamed_;
  const TakeElement& take_;
  bool is_at_streamed_key_ = false;
  std::vector<Value> values_;        // of the containers that are open
  std::vector<std::size_t> firsts_;  // where each one's begin
};

}  // namespace

Value parse_json(std::streambuf& bytes, Document& document, std::string_view streamed,
                 const TakeElement& take) {
  Builder builder(document, streamed, take);
  std::istream stream(&bytes);
  Json::sax_parse(stream, &builder);
  return builder.root();
}

}  // namespace collbench::pytorch
