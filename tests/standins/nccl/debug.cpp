#include "debug.hpp"

#include <nccl.h>
#include <strings.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <sstream>

#include "cuda/state.hpp"

namespace standin {
namespace {

enum class Level : std::uint8_t { none, version, warn, info };

/// The environment comes first, and then the conf file.
std::string variable(const std::string& name, const char* otherwise) {
  if (const char* value = std::getenv(name.c_str())) return value;
  const char* path = std::getenv("NCCL_CONF_FILE");
  std::ifstream file(path != nullptr ? path : "");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(name + "=")) return line.substr(name.size() + 1);
  }
  return otherwise;
}

struct Log {
  Log() {
    const std::string name = variable("NCCL_DEBUG", "");
    for (const auto& [word, value] :
         {std::pair("VERSION", Level::version), std::pair("WARN", Level::warn),
          std::pair("INFO", Level::info)}) {
      if (strcasecmp(name.c_str(), word) == 0) level = value;
    }
    if (level <= Level::version) return;
    if (std::FILE* opened = std::fopen(variable("NCCL_DEBUG_FILE", "").c_str(), "w")) file = opened;
  }

  bool wants(std::string_view subsystems) const {
    std::istringstream names{std::string(subsystems)};
    for (std::string name; std::getline(names, name, ',');) {
      if (wanted == "ALL" || wanted.find(name) != wanted.npos) return true;
    }
    return subsystems == "ALL";
  }

  void write(const std::string& line) const {
    std::fputs((line + "\n").c_str(), file);
    std::fflush(file);
  }

  Level level = Level::none;
  std::string wanted = variable("NCCL_DEBUG_SUBSYS", "INIT,BOOTSTRAP,ENV");
  std::string prefix = "stand-in:" + std::to_string(getpid()) + ":1 [0] ";
  std::FILE* file = stdout;
  std::once_flag version_shown;
};

}  // namespace

void info(std::string_view subsystems, const std::string& text) {
  const Log& log = global<Log>();
  if (log.level == Level::info && log.wants(subsystems)) {
    log.write(log.prefix + "NCCL INFO " + text);
  }
}

void warn(const std::string& text) {
  const Log& log = global<Log>();
  if (log.level >= Level::warn) log.write("\n" + log.prefix + "file.cc:1 NCCL WARN " + text);
}

void show_version(int version, int rank) {
  Log& log = global<Log>();
  if (rank != 0 && log.level != Level::info) return;
  std::call_once(log.version_shown, [&] {
    const std::string text = "NCCL version " + std::to_string(version) + " (a stand-in)";
    if (version < NCCL_VERSION(2, 22, 0)) {
      if (log.level != Level::none) std::puts(text.c_str());
      return;
    }
    if (log.level == Level::version || log.level == Level::warn) log.write(text);
    info("ALL", text);
  });
}

}  // namespace standin
