#include "collectives/core/secrets.hpp"

#include <algorithm>
#include <array>

#include "collectives/core/text.hpp"

namespace collbench {

bool looks_secret(std::string_view name, std::string_view value) {
  constexpr std::array kSecretWords{"key",  "token",  "secret", "passw", "_pass",
                                    "auth", "cookie", "cred",   "uuid",  "private"};
  if (name.ends_with("_PKEY")) return false;  // an InfiniBand partition's number
  const std::string lower = lowercase(name);
  const bool has_login = value.find('@', value.find("://")) != value.npos;
  return has_login || std::ranges::any_of(kSecretWords, [&](const char* word) {
           return lower.find(word) != lower.npos;
         });
}

}  // namespace collbench
