#pragma once

#include <string>
#include <string_view>

/// NCCL's log, as its debug.cc writes it. The variables are read once, at the first line.
namespace standin {

/// `subsystems` is a list such as "INIT,NET".
void info(std::string_view subsystems, const std::string& text);
void warn(const std::string& text);
void show_version(int version, int rank);

}  // namespace standin
