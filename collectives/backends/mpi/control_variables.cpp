#include "collectives/backends/mpi/control_variables.hpp"

#include <mpi.h>

#include <cstring>
#include <utility>

#include "collectives/core/errors.hpp"

namespace collbench {
namespace {

constexpr int kLongestText = 8192;

struct Variable {
  int index = 0;
  MPI_Datatype type{};
  MPI_T_enum choices = MPI_T_ENUM_NULL;
  std::string description;
};

void cut_at_end(std::string& text) { text.resize(std::strlen(text.c_str())); }

std::optional<Variable> find_variable(const std::string& name) {
  Variable variable{.description = std::string(kLongestText, '\0')};
  int name_length = 0, length = kLongestText, verbosity = 0, binding = 0, scope = 0;
  if (MPI_T_cvar_get_index(name.c_str(), &variable.index) != MPI_SUCCESS ||
      MPI_T_cvar_get_info(variable.index, nullptr, &name_length, &verbosity, &variable.type,
                          &variable.choices, variable.description.data(), &length, &binding,
                          &scope) != MPI_SUCCESS) {
    return std::nullopt;
  }
  cut_at_end(variable.description);
  return variable;
}

/// Calls `use` with a handle and the number of elements. Returns whether all went well.
template <class Use>
bool with_handle(const std::string& name, MPI_Datatype type, const Use& use) {
  const std::optional<Variable> variable = find_variable(name);
  MPI_T_cvar_handle handle{};
  int count = 0;
  if (!variable || variable->type != type ||
      MPI_T_cvar_handle_alloc(variable->index, nullptr, &handle, &count) != MPI_SUCCESS) {
    return false;
  }
  const int result = use(handle, count);
  MPI_T_cvar_handle_free(&handle);
  return result == MPI_SUCCESS;
}

void write(const std::string& name, int value) {
  const auto use = [&](auto handle, int) { return MPI_T_cvar_write(handle, &value); };
  if (with_handle(name, MPI_INT, use)) return;
  throw EnvironmentError(
      "MPI does not allow {} to be changed at run time. Check whether your site's MPI settings "
      "lock this variable.",
      name);
}

}  // namespace

ControlVariables::ControlVariables() {
  int provided = 0;
  if (MPI_T_init_thread(MPI_THREAD_SINGLE, &provided) == MPI_SUCCESS) return;
  throw EnvironmentError(
      "this MPI's tool interface (MPI_T) failed to start. Use another MPI for tuning.");
}

ControlVariables::~ControlVariables() { MPI_T_finalize(); }

bool ControlVariables::has(const std::string& name) const {
  return find_variable(name).has_value();
}

std::string ControlVariables::description(const std::string& name) const {
  return find_variable(name).value_or(Variable()).description;
}

std::map<int, std::string> ControlVariables::choices(const std::string& name) const {
  MPI_T_enum listed = find_variable(name).value_or(Variable()).choices;
  int count = 0, no_name = 0;
  if (listed != MPI_T_ENUM_NULL) MPI_T_enum_get_info(listed, &count, nullptr, &no_name);
  std::map<int, std::string> names;
  for (int item = 0; item < count; ++item) {
    std::string text(kLongestText, '\0');
    int value = 0, length = kLongestText;
    if (MPI_T_enum_get_item(listed, item, &value, text.data(), &length) != MPI_SUCCESS) continue;
    cut_at_end(text);
    names[value] = std::move(text);
  }
  return names;
}

std::optional<int> ControlVariables::number(const std::string& name) const {
  int value = 0;
  const auto use = [&](auto handle, int) { return MPI_T_cvar_read(handle, &value); };
  return with_handle(name, MPI_INT, use) ? std::optional(value) : std::nullopt;
}

std::string ControlVariables::text(const std::string& name) const {
  std::string value;
  with_handle(name, MPI_CHAR, [&](auto handle, int count) {
    value.resize(static_cast<std::size_t>(count) + kLongestText);
    return MPI_T_cvar_read(handle, value.data());
  });
  cut_at_end(value);
  return value;
}

void ControlVariables::set(const std::string& name, int value) {
  originals_.try_emplace(name, number(name).value_or(0));
  write(name, value);
}

void ControlVariables::restore() {
  for (const auto& [name, value] : std::exchange(originals_, {})) write(name, value);
}

}  // namespace collbench
