#include "collectives/backends/mpi/mpi_backend.hpp"

#include <algorithm>
#include <climits>

#include "collectives/backends/cpu/arithmetic.hpp"
#include "collectives/backends/cpu/cpu_backend.hpp"
#include "collectives/backends/mpi/mpi_communicator.hpp"
#include "collectives/backends/mpi/mpi_link.hpp"
#include "collectives/backends/mpi/mpi_tuners.hpp"
#include "collectives/core/errors.hpp"
#include "collectives/core/text.hpp"

namespace collbench {
namespace {

/// Every MPI allows tags up to 32767. Tag 0 is kept for sharing rank 0's address.
int tag_for(std::uint32_t id) { return static_cast<int>(1 + id % 32767); }

/// "Open MPI v4.1.4" or "MPICH Version: 4.0.2", without the build details that follow.
std::string library_version() {
  std::string text(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  text.resize(text.find_first_of(std::string_view(",\n\0", 3)));
  std::ranges::replace(text, '\t', ' ');
  std::string version;
  for (const std::string_view word : split(text, ' ')) {
    if (!word.empty() && word != "Version:") version += fmt::format("{} ", word);
  }
  return std::string(trim(version));
}

bool is_running() {
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started != 0 && ended == 0;
}

void start(const BackendOptions& options) {
  if (is_running()) return;
  if (options.tunes) prepare_open_mpi_tuner();
  // The watchdog's threads make no MPI calls. Open MPI takes locks at any level above SINGLE, which
  // would add to every small message, and SINGLE is what other benchmarks run at.
  check(MPI_Init(nullptr, nullptr), "MPI_Init");
  check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (size != options.world_size || rank != options.rank) {
    throw LauncherMismatch("{} sees a world of {}, but the launcher started {}", library_version(),
                           counted(static_cast<std::size_t>(size), "rank"), options.world_size);
  }
}

class MpiBackend final : public CpuBackend {
 public:
  MpiBackend(Device& device, const BackendOptions& options) : CpuBackend(device, options.rank) {
    if (!options.tunes) return;
    tuner_ = make_open_mpi_tuner(variables_.emplace());
    if (!tuner_) tuner_ = make_mpich_tuner(*variables_);
    if (tuner_) return;
    throw EnvironmentError(
        "{} offers no choice of algorithms through MPI_T. Use MPICH, or Open MPI with its "
        "component coll/tuned.",
        library_version());
  }

  Tuner* tuner() override { return tuner_.get(); }

  Support support(const Request& request) const override {
    const bool scatters_a_whole = request.primitive == Primitive::reduce_scatter;
    if (request.count * std::size_t(scatters_a_whole ? request.group_size : 1) > INT_MAX) {
      return {Support::Level::unsupported,
              fmt::format("MPI allows at most {} elements in one call", INT_MAX)};
    }
    Support support = arithmetic_support(request, "MPI");
    if (request.primitive == Primitive::reduce_scatter && request.in_place) {
      add_emulation(support, "the result is copied to the rank's own block");
    }
    return support;
  }

  Communicator& communicator(const std::vector<int>& ranks, std::uint32_t id) override {
    const auto size = static_cast<int>(ranks.size());
    MPI_Group world{};
    MPI_Group members{};
    MPI_Comm comm{};
    check(MPI_Comm_group(MPI_COMM_WORLD, &world), "MPI_Comm_group");
    check(MPI_Group_incl(world, size, ranks.data(), &members), "MPI_Group_incl");
    check(MPI_Comm_create_group(MPI_COMM_WORLD, members, tag_for(id), &comm),
          "MPI_Comm_create_group");
    MPI_Group_free(&members);
    MPI_Group_free(&world);
    check(MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
    return keep(make_mpi_communicator(comm, names_, rank_among(ranks), size));
  }

  std::unique_ptr<Link> link(int peer, std::uint32_t id, Deadline) override {
    return make_mpi_link(peer, tag_for(id), abandoned_);
  }

  void finish() override {
    if (abandoned_) return;
    names_.release();
    tuner_.reset();
    variables_.reset();
    finish_mpi();
  }

 private:
  MpiNames names_;
  std::optional<ControlVariables> variables_;
  std::unique_ptr<Tuner> tuner_;
  bool abandoned_ = false;
};

}  // namespace

Availability probe_mpi(const BackendOptions&) { return {.versions = {{"mpi", library_version()}}}; }

std::unique_ptr<Backend> open_mpi(Device& device, const BackendOptions& options, Store&) {
  start(options);
  return std::make_unique<MpiBackend>(device, options);
}

std::string share_through_mpi(const BackendOptions& options, const std::string& text) {
  constexpr int kMostBytes = 4000;
  start(options);
  std::string shared = text;
  shared.resize(kMostBytes);
  if (options.rank != 0) {
    check(MPI_Recv(shared.data(), kMostBytes, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
          "MPI_Recv");
    return shared.substr(0, shared.find('\0'));
  }
  // Not a broadcast, whose tree would depend on links between other ranks, which may be dead.
  std::vector<MPI_Request> requests(static_cast<std::size_t>(options.world_size - 1));
  int rank = 0;
  for (MPI_Request& request : requests) {
    check(MPI_Isend(shared.data(), static_cast<int>(std::min<std::size_t>(text.size(), kMostBytes)),
                    MPI_CHAR, ++rank, 0, MPI_COMM_WORLD, &request),
          "MPI_Isend");
  }
  for (MPI_Request& request : requests) check(MPI_Wait(&request, MPI_STATUS_IGNORE), "MPI_Wait");
  return text;
}

void finish_mpi() {
  if (is_running()) MPI_Finalize();
}

std::string mpi_launcher_path() { return COLLBENCH_MPIEXEC; }

}  // namespace collbench
