#pragma once

#include <algorithm>
#include <iterator>
#include <type_traits>
#include <vector>

namespace collbench {

template <class Item>
void append(std::vector<Item>& items, std::vector<Item> more) {
  std::ranges::move(more, std::back_inserter(items));
}

/// Appends the item unless it is there already. This searches the list, so it is for short ones.
template <class Item>
void append_once(std::vector<Item>& items, const std::type_identity_t<Item>& item) {
  if (std::find(items.begin(), items.end(), item) == items.end()) items.push_back(item);
}

}  // namespace collbench
