#pragma once

// Values to bytes and back, between ranks of the same release. A struct takes part by declaring
//   void fields(auto& wire, Thing& thing) { wire(thing.first, thing.second); }
// Decoding never allocates by a length that the bytes do not back.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>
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
  MalformedMessage() : CommunicationError("a control message is corrupted") {}
};

/// How integers and lengths are written. Both forms are exact.
enum class Encoding : std::uint8_t {
  fixed,    // as in memory: for all that another release or another program reads
  compact,  // seven bits to a byte, so that small numbers are short: for what is sent often
};

/// Numbers that are close to each other. They are written as the smallest, and then each one's
/// distance from it, in as few bytes as the largest distance needs. All lowest bytes come first,
/// so that the loop that reads them can be vectorised.
struct CloseNumbers {
  std::vector<std::uint64_t>& values;
};

template <class Value, Encoding encoding>
inline constexpr bool kIsVarint = (encoding == Encoding::compact) && std::is_integral_v<Value> &&
                                  (sizeof(Value) > 1);

template <Encoding encoding>
class WireWriter {
 public:
  explicit WireWriter(std::string& bytes) : bytes_(bytes) {}

  template <class... Values>
  void operator()(const Values&... values) {
    (put(values), ...);
  }

 private:
  void put_varint(std::uint64_t number) {
    for (; number >= 0x80; number >>= 7) bytes_ += static_cast<char>(number | 0x80);
    bytes_ += static_cast<char>(number);
  }

  void put(const std::string& text) {
    put(std::uint64_t{text.size()});
    bytes_ += text;
  }

  void put(const CloseNumbers& numbers) {
    put(std::uint64_t{numbers.values.size()});
    if (numbers.values.empty()) return;
    const auto [least, most] = std::ranges::minmax(numbers.values);
    const auto width = static_cast<std::uint8_t>((std::bit_width((most - least) | 1U) + 7) / 8);
    (*this)(least, width);
    for (int byte = 0; byte < width; ++byte) {
      for (const std::uint64_t value : numbers.values) {
        bytes_ += static_cast<char>((value - least) >> (8 * byte));
      }
    }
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
    if constexpr (kIsVarint<Value, encoding> && std::is_signed_v<Value>) {
      const auto doubled = static_cast<std::uint64_t>(value) << 1;
      put_varint(value < 0 ? ~doubled : doubled);  // the lowest bit is the sign
    } else if constexpr (kIsVarint<Value, encoding>) {
      put_varint(value);
    } else if constexpr (std::is_arithmetic_v<Value> || std::is_enum_v<Value>) {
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

/// Reading into a value that was read before reuses the memory of its vectors.
template <Encoding encoding>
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

  std::string_view rest() const { return rest_; }

 private:
  [[noreturn, gnu::noinline]] static void refuse() { throw MalformedMessage(); }

  std::string_view take(std::size_t length) {
    if (length > rest_.size()) refuse();
    rest_.remove_prefix(length);
    return {rest_.data() - length, length};
  }

  std::uint8_t take_byte() { return static_cast<std::uint8_t>(take(1).front()); }

  /// Accepts only the shortest form of a number up to `most`.
  std::uint64_t take_varint(std::uint64_t most) {
    const std::uint8_t first = take_byte();
    return first < 0x80 ? first : take_rest_of_varint(first, most);
  }

  /// Out of line, so that the compiler inlines the usual case of one byte.
  [[gnu::noinline]] std::uint64_t take_rest_of_varint(std::uint64_t byte, std::uint64_t most) {
    std::uint64_t number = byte & 0x7F;
    for (int shift = 7; byte >= 0x80; shift += 7) {
      byte = take_byte();
      if (byte == 0 || (shift == 63 && byte > 1)) refuse();
      number |= (byte & 0x7F) << shift;
    }
    if (number > most) refuse();
    return number;
  }

  void get(bool& flag) { flag = take_byte() != 0; }
  void get(std::string& text) { text = take(next<std::uint64_t>()); }
  void get(std::string_view& text) { text = take(next<std::uint64_t>()); }

  void get(CloseNumbers& numbers) {
    const auto count = next<std::uint64_t>();
    if (count == 0) return numbers.values.clear();
    const auto least = next<std::uint64_t>();
    const std::size_t width = take_byte();
    if (width == 0 || width > sizeof least || count > rest_.size()) refuse();
    numbers.values.assign(count, least);
    for (std::size_t byte = 0; byte < width; ++byte) {
      const char* next_byte = take(count).data();
      for (std::uint64_t& value : numbers.values) {
        value += std::uint64_t{static_cast<std::uint8_t>(*next_byte++)} << (8 * byte);
      }
    }
  }

  template <class Value>
  void get(std::optional<Value>& value) {
    value.reset();
    if (next<bool>()) get(value.emplace());
  }

  template <class Value>
  void get(std::vector<Value>& values) {
    const auto count = next<std::uint64_t>();
    if (count < values.size()) values.resize(count);
    for (std::size_t index = 0; index < count; ++index) {
      get(index < values.size() ? values[index] : values.emplace_back());
    }
  }

  template <class Key, class Value>
  void get(std::map<Key, Value>& values) {
    values.clear();
    for (auto left = next<std::uint64_t>(); left > 0; --left) get(values[next<Key>()]);
  }

  template <class Value>
  void get(Value& value) {
    if constexpr (kIsVarint<Value, encoding>) {
      std::uint64_t number = take_varint(std::numeric_limits<std::make_unsigned_t<Value>>::max());
      if (std::is_signed_v<Value>) number = number % 2 == 0 ? number >> 1 : ~(number >> 1);
      value = static_cast<Value>(number);
    } else if constexpr (std::is_arithmetic_v<Value> || std::is_enum_v<Value>) {
      std::memcpy(&value, take(sizeof value).data(), sizeof value);
    } else {
      fields(*this, value);
    }
  }

  std::string_view rest_;
};

using CompactReader = WireReader<Encoding::compact>;

template <Encoding encoding = Encoding::fixed, class... Values>
std::string to_wire(const Values&... values) {
  std::string bytes;
  WireWriter<encoding>{bytes}(values...);
  return bytes;
}

/// Throws MalformedMessage.
template <class Value, Encoding encoding = Encoding::fixed>
Value from_wire(std::string_view bytes) {
  return WireReader<encoding>(bytes).template next<Value>();
}

template <class... Values>
std::string to_compact(const Values&... values) {
  return to_wire<Encoding::compact>(values...);
}

template <class Value>
Value from_compact(std::string_view bytes) {
  return from_wire<Value, Encoding::compact>(bytes);
}

}  // namespace collbench
