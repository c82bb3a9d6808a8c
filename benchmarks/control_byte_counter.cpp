// For LD_PRELOAD: whenever the process closes a TCP connection, appends to the file BYTE_LOG how
// many bytes of data the kernel has counted on it, in both directions.

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's name is reserved
int close(int descriptor) {
  tcp_info counts{};
  socklen_t length = sizeof counts;
  const char* const path = std::getenv("BYTE_LOG");
  if (path != nullptr && getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &counts, &length) == 0) {
    if (std::FILE* const log = std::fopen(path, "ae")) {
      std::fprintf(log, "%llu\n", counts.tcpi_bytes_sent + counts.tcpi_bytes_received);
      std::fclose(log);
    }
  }
  return static_cast<int>(syscall(SYS_close, descriptor));
}
