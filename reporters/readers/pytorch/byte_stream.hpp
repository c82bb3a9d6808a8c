#pragma once

#include <cstddef>
#include <functional>
#include <streambuf>
#include <string>
#include <string_view>

namespace collbench::pytorch {

/// Puts up to `most` further bytes of a file in the buffer, and says how many. 0 is the end.
using ReadBytes = std::function<std::size_t(char* buffer, std::size_t most)>;

/// Gives these bytes, which must outlive it.
ReadBytes reader_of(std::string_view bytes);

/// A file that is read in pieces, because traces and logs can be larger than memory.
class ByteStream : public std::streambuf {
 public:
  explicit ByteStream(ReadBytes read);

  /// What has been read and not yet taken: at first, the start of the file.
  std::string_view piece() const { return {gptr(), egptr()}; }
  /// Goes back to the start of the latest piece.
  void rewind_piece() { setg(eback(), eback(), egptr()); }
  /// Valid until the next call, and empty at the end.
  std::string_view take_piece();
  /// Throws UsageError past the limit.
  std::string take_rest(std::size_t limit_bytes);

 private:
  int_type underflow() override;

  ReadBytes read_;
  std::string buffer_;
};

}  // namespace collbench::pytorch
