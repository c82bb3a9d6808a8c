#include "collectives/control/compression.hpp"

#include <zlib.h>

#include <new>

#include "collectives/control/wire.hpp"

namespace collbench {
namespace {

using Length = std::uint64_t;  // of the text, which comes before zlib's data

}  // namespace

std::string compressed(std::string_view text) {
  uLongf length = compressBound(text.size());
  std::string bytes(length, '\0');
  if (compress2(reinterpret_cast<Bytef*>(bytes.data()), &length,
                reinterpret_cast<const Bytef*>(text.data()), text.size(), Z_BEST_SPEED) != Z_OK) {
    throw std::bad_alloc();  // its only failure with a buffer of this size
  }
  return to_wire(Length{text.size()}).append(bytes, 0, length);
}

std::optional<std::string> decompressed(std::string_view bytes, std::size_t limit_bytes) {
  if (bytes.size() < sizeof(Length)) return std::nullopt;
  uLongf length = from_wire<Length>(bytes);
  if (length > limit_bytes) return std::nullopt;
  bytes.remove_prefix(sizeof(Length));
  std::string text(length, '\0');
  const int status = uncompress(reinterpret_cast<Bytef*>(text.data()), &length,
                                reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  if (status != Z_OK || length != text.size()) return std::nullopt;
  return text;
}

}  // namespace collbench
