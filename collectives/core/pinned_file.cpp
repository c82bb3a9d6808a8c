#include "collectives/core/pinned_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "collectives/core/files.hpp"

namespace collbench {

PinnedFile::PinnedFile(std::filesystem::path path) : path_(std::move(path)) { renew(); }

PinnedFile::~PinnedFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

void PinnedFile::renew() {
  if (descriptor_ >= 0) close(descriptor_);
  descriptor_ = is_device_or_pipe(path_) ? -1 : open(path_.c_str(), O_RDONLY | O_CLOEXEC);
}

bool PinnedFile::was_replaced() const {
  const PinnedFile current(path_);
  struct stat now {};
  struct stat before {};
  if (fstat(current.descriptor_, &now) != 0) return false;
  // NFS fails here when another host has replaced the file.
  return fstat(descriptor_, &before) != 0 || before.st_ino != now.st_ino ||
         before.st_dev != now.st_dev;
}

}  // namespace collbench
