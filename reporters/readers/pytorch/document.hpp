#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace collbench::pytorch {

/// Plain data from a pickle or from JSON. A container is a number in its Document, so any depth of
/// nesting is flat in memory, and a shared reference costs no copy.
struct Value {
  enum class Type : std::uint8_t { none, whole, real, text, list, dictionary };

  Type type = Type::none;
  std::uint32_t length = 0;  // of a text
  std::int64_t word = 0;     // the number, a real's bits, a text's offset or a container's number

  static Value of_whole(std::int64_t number) { return {Type::whole, 0, number}; }
  static Value of_real(double number);

  bool is_container() const { return type == Type::list || type == Type::dictionary; }
  /// Also for a real that is whole. True is 1.
  std::optional<std::int64_t> whole() const;
  std::optional<double> real() const;
};

class Document {
 public:
  /// Texts may point into these bytes.
  explicit Document(std::string bytes = {}) : bytes_(std::move(bytes)) {}

  std::string_view bytes() const { return bytes_; }
  Value add_text(std::string_view text);
  Value add_container(Value::Type type);
  /// A dictionary's items are its keys and values in turn.
  void append(Value container, std::span<const Value> items);
  void clear();

  // These give nothing for a value of another type. They throw UsageError once they have given out
  // many times the document's size, as only shared references can make them do.
  std::string_view text(Value value) const;
  std::span<const Value> list(Value value) const { return items(value, Value::Type::list); }
  std::span<const Value> dictionary(Value value) const {
    return items(value, Value::Type::dictionary);
  }
  Value member(Value dictionary, std::string_view key) const;
  std::string_view text(Value dictionary, std::string_view key) const {
    return text(member(dictionary, key));
  }
  /// Also for a number that is written as text.
  std::optional<std::int64_t> whole(Value dictionary, std::string_view key) const;

 private:
  struct Container {
    std::size_t first = 0;
    std::size_t size = 0;
    std::size_t capacity = 0;
  };

  std::span<const Value> items(Value value, Value::Type type) const;
  void count_use(std::size_t amount) const;

  std::string bytes_;
  std::vector<Container> containers_;
  std::vector<Value> items_;
  mutable std::size_t used_ = 0;
};

/// For a parser that is about to open one more container. Throws UsageError.
void require_room_to_nest(std::size_t open_containers);

}  // namespace collbench::pytorch
