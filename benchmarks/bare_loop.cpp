// The least that a program can add to MPI_Allreduce: prints the median time per call, in
// microseconds, of a back-to-back float32 sum of the given bytes. Run it under mpirun.

#include <mpi.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const std::size_t bytes = argc > 1 ? std::stoull(argv[1]) : 8;
  const int calls = argc > 2 ? std::stoi(argv[2]) : 1000;
  const std::size_t count = bytes / sizeof(float);
  // collbench's timed calls read from this far into a page, and write to the start of one.
  constexpr std::size_t kInputShift = 256 / sizeof(float);
  const auto make_buffer = [&] {
    auto* const buffer = static_cast<float*>(std::aligned_alloc(4096, (bytes / 4096 + 2) * 4096));
    std::fill_n(buffer, count + kInputShift, 1.0F);
    return std::unique_ptr<float, void (*)(void*)>(buffer, std::free);
  };
  const auto in = make_buffer();
  const auto out = make_buffer();

  std::vector<double> times_us(41);
  for (double& time_us : times_us) {
    const double start = MPI_Wtime();
    for (int call = 0; call < calls; ++call) {
      MPI_Allreduce(in.get() + kInputShift, out.get(), static_cast<int>(count), MPI_FLOAT, MPI_SUM,
                    MPI_COMM_WORLD);
    }
    time_us = (MPI_Wtime() - start) * 1e6 / calls;
  }
  std::ranges::sort(times_us);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) std::printf("%.4f\n", times_us[times_us.size() / 2]);
  MPI_Finalize();
}
