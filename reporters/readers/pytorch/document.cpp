#include "reporters/readers/pytorch/document.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "collectives/core/errors.hpp"
#include "collectives/core/units.hpp"
#include "reporters/readers/line.hpp"

namespace collbench::pytorch {

Value Value::of_real(double number) { return {Type::real, 0, std::bit_cast<std::int64_t>(number)}; }

std::optional<std::int64_t> Value::whole() const {
  if (type == Type::whole) return word;
  const std::optional<double> number = real();
  if (!number || *number != std::trunc(*number) || std::abs(*number) >= 0x1p63) return std::nullopt;
  return static_cast<std::int64_t>(*number);
}

std::optional<double> Value::real() const {
  if (type == Type::whole) return static_cast<double>(word);
  const auto number = std::bit_cast<double>(word);
  return type == Type::real && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

Value Document::add_text(std::string_view text) {
  const Value value{Value::Type::text, static_cast<std::uint32_t>(text.size()), std::ssize(bytes_)};
  bytes_ += text;
  return value;
}

Value Document::add_container(Value::Type type) {
  containers_.emplace_back();
  return {type, 0, std::ssize(containers_) - 1};
}

void Document::append(Value container, std::span<const Value> items) {
  Container& place = containers_[static_cast<std::size_t>(container.word)];
  const auto at = [this](std::size_t index) { return items_.data() + index; };
  if (place.size + items.size() > place.capacity) {
    // Doubling keeps it linear to add one item at a time.
    const Container grown{items_.size(), place.size, 2 * place.size + items.size()};
    items_.resize(grown.first + grown.capacity);
    std::copy_n(at(place.first), place.size, at(grown.first));
    place = grown;
  }
  std::ranges::copy(items, at(place.first + place.size));
  place.size += items.size();
}

void Document::clear() {
  bytes_.clear();
  containers_.clear();
  items_.clear();
  used_ = 0;
}

void Document::count_use(std::size_t amount) const {
  // A real dump with deep stacks, whose frames are all shared, needs about a tenth of this.
  constexpr std::size_t kMostUses = 256;
  used_ += amount;
  if (used_ > kMiB + kMostUses * (bytes_.size() + items_.size())) {
    throw UsageError("its shared references expand to over {} times its size", kMostUses);
  }
}

std::string_view Document::text(Value value) const {
  if (value.type != Value::Type::text) return {};
  count_use(value.length);
  return {bytes_.data() + value.word, value.length};
}

std::span<const Value> Document::items(Value value, Value::Type type) const {
  if (value.type != type) return {};
  const Container& place = containers_[static_cast<std::size_t>(value.word)];
  count_use(place.size);
  return {items_.data() + place.first, place.size};
}

Value Document::member(Value dictionary, std::string_view key) const {
  const std::span<const Value> pairs = items(dictionary, Value::Type::dictionary);
  for (std::size_t i = 0; i + 1 < pairs.size(); i += 2) {
    const Value& name = pairs[i];
    if (name.length == key.size() && name.type == Value::Type::text &&
        std::string_view(bytes_.data() + name.word, name.length) == key) {
      return pairs[i + 1];
    }
  }
  return {};
}

std::optional<std::int64_t> Document::whole(Value dictionary, std::string_view key) const {
  const Value value = member(dictionary, key);
  return value.type == Value::Type::text ? logs::number<std::int64_t>(text(value)) : value.whole();
}

void require_room_to_nest(std::size_t open_containers) {
  constexpr std::size_t kDeepest = 64;
  if (open_containers >= kDeepest) {
    throw UsageError("it is nested more than {} levels deep", kDeepest);
  }
}

}  // namespace collbench::pytorch
