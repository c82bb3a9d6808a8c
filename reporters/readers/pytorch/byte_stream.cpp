#include "reporters/readers/pytorch/byte_stream.hpp"

#include "collectives/core/errors.hpp"
#include "collectives/core/units.hpp"

namespace collbench::pytorch {

ReadBytes reader_of(std::string_view bytes) {
  return [bytes](char* buffer, std::size_t most) mutable {
    const std::size_t count = bytes.copy(buffer, most);
    bytes.remove_prefix(count);
    return count;
  };
}

ByteStream::ByteStream(ReadBytes read) : read_(std::move(read)), buffer_(64 * kKiB, '\0') {
  ByteStream::underflow();
}

ByteStream::int_type ByteStream::underflow() {
  const std::size_t count = read_(buffer_.data(), buffer_.size());
  setg(buffer_.data(), buffer_.data(), buffer_.data() + count);
  return count == 0 ? traits_type::eof() : traits_type::to_int_type(buffer_.front());
}

std::string_view ByteStream::take_piece() {
  sgetc();
  const std::string_view taken = piece();
  setg(eback(), egptr(), egptr());
  return taken;
}

std::string ByteStream::take_rest(std::size_t limit_bytes) {
  std::string bytes;
  for (std::string_view more = take_piece(); !more.empty(); more = take_piece()) {
    if (bytes.size() + more.size() > limit_bytes) {
      throw UsageError("it is larger than the limit of {}", format_bytes(limit_bytes));
    }
    bytes += more;
  }
  return bytes;
}

}  // namespace collbench::pytorch
