#include "collectives/core/shared_library.hpp"

#include <dlfcn.h>
#include <link.h>

namespace collbench {

std::optional<SharedLibrary> SharedLibrary::open(const std::string& name, std::string& problem) {
  if (void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) return SharedLibrary(handle);
  problem = dlerror();
  return std::nullopt;
}

SharedLibrary::SharedLibrary(void* handle) : handle_(handle) {
  link_map* map = nullptr;
  if (dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0) path_ = map->l_name;
}

void* SharedLibrary::address_of(const char* name) const { return dlsym(handle_, name); }

}  // namespace collbench
