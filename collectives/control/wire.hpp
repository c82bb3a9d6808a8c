#pragma once

// Values to bytes and back, between ranks of the same release. A struct takes part by declaring
//   void fields(auto& wire, Thing& thing) { wire(thing.first, thing.second); }
// Decoding never allocates by a length that the bytes do not back.

#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "collectives/core/errors.hpp"

namespace collbench {

class MalformedMessage : public CommunicationError {
 public:
  MalformedMessage() : CommunicationError("a control message is damaged") {}
};

class WireWriter {
 public:
  explicit WireWriter(std::string& bytes) : bytes_(bytes) {}

  template <class... Values>
  void operator()(const Values&... values) {
    (put(values), ...);
  }

 private:
  void put(const std::string& text) {
    put(std::uint64_t{text.size()});
    bytes_ += text;
  }

  template <class Value>
  void put(const std::optional<Value>& value) {
    put(value.has_value());
    if (value) put(*value);
  }

  template <class Key, class Value>
  void put(const std::pair<Key, Value>& pair) {
    (*this)(pair.first, pair.second);
  }

  template <class Value>
  void put(const Value& value) {
    if constexpr (std::is_arithmetic_v<Value> || std::is_enum_v<Value>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (requires { value.begin(); }) {
      put(std::uint64_t{value.size()});
      for (const auto& item : value) put(item);
    } else {
      fields(*this, const_cast<Value&>(value));
    }
  }

  std::string& bytes_;
};

class WireReader {
 public:
  explicit WireReader(std::string_view bytes) : rest_(bytes) {}

  template <class... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }

  template <class Value>
  Value next() {
    Value value{};
    get(value);
    return value;
  }

 private:
  std::string_view take(std::size_t length) {
    if (length > rest_.size()) throw MalformedMessage();
    rest_.remove_prefix(length);
    return {rest_.data() - length, length};
  }

  void get(bool& flag) { flag = next<std::uint8_t>() != 0; }
  void get(std::string& text) { text = take(next<std::uint64_t>()); }

  template <class Value>
  void get(std::optional<Value>& value) {
    value.reset();
    if (next<bool>()) value = next<Value>();
  }

  template <class Value>
  void get(std::vector<Value>& values) {
    values.clear();
    for (auto left = next<std::uint64_t>(); left > 0; --left) values.push_back(next<Value>());
  }

  template <class Key, class Value>
  void get(std::map<Key, Value>& values) {
    values.clear();
    for (auto left = next<std::uint64_t>(); left > 0; --left) get(values[next<Key>()]);
  }

  template <class Value>
  void get(Value& value) {
    if constexpr (std::is_arithmetic_v<Value> || std::is_enum_v<Value>) {
      std::memcpy(&value, take(sizeof value).data(), sizeof value);
    } else {
      fields(*this, value);
    }
  }

  std::string_view rest_;
};

template <class... Values>
std::string to_wire(const Values&... values) {
  std::string bytes;
  WireWriter{bytes}(values...);
  return bytes;
}

/// Throws MalformedMessage.
template <class Value>
Value from_wire(std::string_view bytes) {
  return WireReader(bytes).next<Value>();
}

}  // namespace collbench
