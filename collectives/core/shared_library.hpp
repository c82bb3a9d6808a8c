#pragma once

#include <optional>
#include <string>

#include "collectives/core/errors.hpp"

namespace collbench {

/// A library that is never unloaded, as its threads may outlive any owner.
class SharedLibrary {
 public:
  /// Takes a path, or a name for the loader to search. On failure `problem` says why.
  static std::optional<SharedLibrary> open(const std::string& name, std::string& problem);

  const std::string& path() const { return path_; }

  /// Null when the library lacks it.
  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

  template <class Function>
  Function* require(const char* name) const {
    if (auto* function = find<Function>(name)) return function;
    throw EnvironmentError(
        "{} has no symbol {}, so it is damaged or the wrong library. Reinstall it.", path_, name);
  }

 private:
  explicit SharedLibrary(void* handle);
  void* address_of(const char* name) const;

  void* handle_;
  std::string path_;
};

}  // namespace collbench
