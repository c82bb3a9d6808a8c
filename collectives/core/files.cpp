#include "collectives/core/files.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <random>

#include "collectives/core/errors.hpp"
#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"

namespace collbench {
namespace {

namespace fs = std::filesystem;

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, FileCloser>;

/// Such an error says nothing about the path, so it is not a usage error.
bool is_shortage(int error) {
  return error == EMFILE || error == ENFILE || error == ENOMEM || error == ENOSPC ||
         error == EDQUOT;
}

UsageError unreadable(const fs::path& path) {
  return UsageError("cannot read {}: {}. Check the path.", path.string(), std::strerror(errno));
}

/// The path, and then what each link points to.
std::vector<fs::path> link_chain(const fs::path& path) {
  constexpr std::size_t kMostLinks = 40;
  std::vector<fs::path> chain{path};
  std::error_code ignored;
  while (chain.size() <= kMostLinks && fs::is_symlink(chain.back(), ignored)) {
    chain.push_back(chain.back().parent_path() / fs::read_symlink(chain.back(), ignored));
  }
  return chain;
}

fs::path link_target(const fs::path& path) { return link_chain(path).back(); }

/// Random, because hosts that share a folder can share process ids too.
fs::path temporary_beside(const fs::path& path) {
  return path.parent_path() / fmt::format(".collbench-{:08x}.tmp", std::random_device()());
}

bool write_all(std::FILE* file, std::string_view content) {
  return file != nullptr &&
         std::fwrite(content.data(), 1, content.size(), file) == content.size() &&
         std::fflush(file) == 0;
}

/// Returns 0 or an errno value.
int write_and_rename(const fs::path& target, std::string_view content,
                     const std::function<bool()>& still_wanted) {
  const fs::path temporary = temporary_beside(target);
  File file(std::fopen(temporary.c_str(), "wbxe"));
  struct stat previous {};
  if (file && stat(target.c_str(), &previous) == 0) fchmod(fileno(file.get()), previous.st_mode);
  // Network file systems report a full disk only on closing.
  const bool written = write_all(file.get(), content) && std::fclose(file.release()) == 0;
  const bool dropped = written && still_wanted && !still_wanted();
  if (written && !dropped && std::rename(temporary.c_str(), target.c_str()) == 0) return 0;
  const int error = dropped ? 0 : errno;
  std::remove(temporary.c_str());
  return error;
}

}  // namespace

InputFile::InputFile(fs::path path)
    : path_(std::move(path)), file_(std::fopen(path_.c_str(), "rbe"), std::fclose) {
  if (!file_ && is_shortage(errno)) {
    throw EnvironmentError(
        "cannot read {}: {}. Stop other programs, or raise the limit that 'ulimit -a' shows.",
        path_.string(), std::strerror(errno));
  }
  if (!file_) throw unreadable(path_);
  std::error_code no_size;
  if (const std::size_t size = fs::file_size(path_, no_size); !no_size) known_bytes_ = size;
}

std::string InputFile::read(std::size_t most_bytes) {
  std::string content;
  content.reserve(std::min(most_bytes, known_bytes_ - read_bytes_));
  std::array<char, 64 * kKiB> piece;
  while (const std::size_t length = std::fread(
             piece.data(), 1, std::min(piece.size(), most_bytes - content.size()), file_.get())) {
    content.append(piece.data(), length);
  }
  if (std::ferror(file_.get()) != 0) throw unreadable(path_);
  read_bytes_ += content.size();
  known_bytes_ = std::max(known_bytes_, read_bytes_);
  return content;
}

void InputFile::require_within(std::size_t limit_bytes) const {
  if (!exceeds(limit_bytes)) return;
  throw UsageError("{} is larger than the limit of {}. Check that it is the file you meant.",
                   path_.string(), format_bytes(limit_bytes));
}

std::string read_file(const fs::path& path, std::size_t limit_bytes) {
  InputFile file(path);
  file.require_within(limit_bytes);
  std::string content = file.read(limit_bytes);
  content += file.read(1);
  file.require_within(limit_bytes);
  return content;
}

std::optional<std::string> read_small_file(const fs::path& path) {
  try {
    return std::string(trim(read_file(path, kMiB)));
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool is_pipe(const fs::path& path) {
  std::error_code ignored;
  const auto names_descriptor = [&](const fs::path& link) {
    return fs::equivalent(link.parent_path(), "/proc/self/fd", ignored);
  };
  return fs::is_fifo(path, ignored) || std::ranges::any_of(link_chain(path), names_descriptor);
}

bool is_device_or_pipe(const fs::path& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    entries.push_back(entry->path());
  }
  return entries;
}

void require_writable(const fs::path& path) {
  const auto reject = [&](std::string_view cause) {
    throw UsageError("cannot write {}: {}. Choose another path.", path.string(), cause);
  };
  std::error_code error;
  if (fs::is_directory(path, error)) reject("it is a folder");
  if (error && error != std::errc::no_such_file_or_directory) reject(error.message());
  if (access(path.c_str(), W_OK) != 0 && errno != ENOENT) reject(std::strerror(errno));
  if (is_device_or_pipe(path)) return;

  const fs::path trial = temporary_beside(link_target(path));
  error.clear();
  if (trial.has_parent_path()) fs::create_directories(trial.parent_path(), error);
  if (!error && !File(std::fopen(trial.c_str(), "wbxe"))) error = {errno, std::generic_category()};
  // A shortage is reported by the first write, which also removes an earlier report.
  if (error && !is_shortage(error.value())) reject(error.message());
  std::remove(trial.c_str());
}

void replace_file(const fs::path& path, std::string_view content,
                  const std::function<bool()>& still_wanted) {
  int error = 0;
  if (is_device_or_pipe(path)) {
    const File file(std::fopen(path.c_str(), "wbe"));
    if (!write_all(file.get(), content)) error = errno;
  } else {
    error = write_and_rename(link_target(path), content, still_wanted);
  }
  if (error != 0) {
    throw WriteError("cannot write {}: {}. Free some space or choose another path.", path.string(),
                     std::strerror(error));
  }
}

void remove_file(const fs::path& path) {
  if (!is_device_or_pipe(path)) unlink(link_target(path).c_str());
}

fs::path temporary_folder() { return environment_variable("TMPDIR").value_or("/tmp"); }

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

}  // namespace collbench
