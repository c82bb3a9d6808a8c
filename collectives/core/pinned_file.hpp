#pragma once

#include <filesystem>

namespace collbench {

/// Tells whether a path still leads to the file that it led to earlier. The file is kept open, so
/// that no other can get its inode. This compares no times, as hosts' clocks differ.
class PinnedFile {
 public:
  /// The path need not exist.
  explicit PinnedFile(std::filesystem::path path);
  PinnedFile(const PinnedFile&) = delete;
  PinnedFile& operator=(const PinnedFile&) = delete;
  ~PinnedFile();

  /// Pins the file that is there now.
  void renew();

  /// Whether there is now another file at the path.
  bool was_replaced() const;

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
};

}  // namespace collbench
