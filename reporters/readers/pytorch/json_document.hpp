#pragma once

#include <functional>
#include <streambuf>

#include "reporters/readers/pytorch/document.hpp"

namespace collbench::pytorch {

using TakeElement = std::function<void(const Document&, Value)>;

/// Reads JSON into the document, except for the list under the top-level key `streamed`: each of
/// its elements goes to `take` and is then forgotten. Throws UsageError.
Value parse_json(std::streambuf& bytes, Document& document, std::string_view streamed,
                 const TakeElement& take);

}  // namespace collbench::pytorch
