#pragma once

#include "collectives/core/errors.hpp"
#include "reporters/readers/pytorch/document.hpp"

namespace collbench::pytorch {

/// A pickle that asks for a Python object to be made, which could run any code.
class PickleWithCode : public UsageError {
 public:
  using UsageError::UsageError;
};

/// Reads the document's bytes as a pickle of plain data, in protocols 2 to 5. Nothing is executed,
/// and time and memory are linear in the bytes. Throws UsageError.
Value parse_pickle(Document& document);

}  // namespace collbench::pytorch
