#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace collbench {

/// A user's file or pipe, read in pieces. Throws UsageError when it cannot be read.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);

  /// The next bytes. They are fewer than `most_bytes` only at the end.
  std::string read(std::size_t most_bytes);
  /// Whether the whole is known to be larger. Of a pipe, only what has been read is known.
  bool exceeds(std::size_t limit_bytes) const { return known_bytes_ > limit_bytes; }
  /// Throws UsageError if it does.
  void require_within(std::size_t limit_bytes) const;

 private:
  std::filesystem::path path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::size_t read_bytes_ = 0;
  std::size_t known_bytes_ = 0;
};

/// A user's file or pipe, whole. Throws UsageError when it cannot be read or is over the limit.
std::string read_file(const std::filesystem::path& path, std::size_t limit_bytes);

/// The trimmed text of a small file such as those in /proc and /sys, if it can be read.
std::optional<std::string> read_small_file(const std::filesystem::path& path);

/// Also for a link to one of this process's streams, such as /dev/stdout: it can be written once.
bool is_pipe(const std::filesystem::path& path);
bool is_device_or_pipe(const std::filesystem::path& path);

/// A folder's entries; none if it cannot be read.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder);

/// Throws UsageError unless `replace_file` could write there. Makes missing folders.
void require_writable(const std::filesystem::path& path);

/// Writes a temporary file and renames it, so that the path always holds a whole file. Links are
/// followed, and devices and pipes are written directly. `still_wanted` is asked just before the
/// renaming. Throws EnvironmentError.
void replace_file(const std::filesystem::path& path, std::string_view content,
                  const std::function<bool()>& still_wanted = {});

/// Removes the file that `replace_file` would replace, if it can.
void remove_file(const std::filesystem::path& path);

/// TMPDIR, or /tmp.
std::filesystem::path temporary_folder();

/// An environment variable, if it is set and not empty.
std::optional<std::string> environment_variable(const char* name);

}  // namespace collbench
