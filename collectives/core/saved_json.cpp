#include "collectives/core/saved_json.hpp"

#include <algorithm>
#include <set>
#include <vector>

#include "collectives/core/errors.hpp"
#include "collectives/core/text.hpp"

namespace collbench {
namespace {

using nlohmann::json;

constexpr std::size_t kDeepestNesting = 64;

std::size_t end_of_string(const std::string& text, std::size_t opening) {
  std::size_t at = opening + 1;
  while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2U : 1U;
  return std::min(at + 1, text.size());
}

/// Where a comment that starts here ends; `at` itself if none does, or if it is never closed.
std::size_t end_of_comment(const std::string& text, std::size_t at) {
  if (text[at] == '#' || text.compare(at, 2, "//") == 0) {
    return std::min(text.find('\n', at), text.size());
  }
  if (text.compare(at, 2, "/*") != 0) return at;
  const std::size_t closing = text.find("*/", at + 2);
  return closing == text.npos ? text.npos : closing + 2;
}

/// Blanks out what strict JSON lacks, so that lines and columns stay where they were.
void make_strict(std::string& text, const std::string& source) {
  std::size_t depth = 0;
  std::size_t last = text.npos;  // the last character that means something
  for (std::size_t at = 0; at < text.size();) {
    if (const std::size_t end = end_of_comment(text, at); end > at) {
      if (end == text.npos) return;  // the parser says where
      for (; at < end; ++at) text[at] = text[at] == '\n' ? '\n' : ' ';
      continue;
    }
    if (text.compare(at, 2, "\u00A0") == 0) {
      text[at] = text[at + 1] = ' ';  // pasted from a web page
    }
    const char letter = text[at];
    if ((letter == '{' || letter == '[') && ++depth > kDeepestNesting) {
      throw UsageError(
          "{} is nested more than {} levels deep. Check that it is the file you meant.", source,
          kDeepestNesting);
    }
    if (letter == '}' || letter == ']') {
      depth -= depth > 0 ? 1 : 0;
      if (last != text.npos && text[last] == ',') text[last] = ' ';
    }
    if (letter != ' ' && letter != '\t' && letter != '\n') last = at;
    at = letter == '"' ? end_of_string(text, at) : at + 1;
  }
}

/// Finds syntax errors and repeated keys, of which the parser would silently keep the last.
class SyntaxChecker final : public json::json_sax_t {
 public:
  explicit SyntaxChecker(const std::string& source) : source_(source) {}

  bool start_object(std::size_t) override { return open_objects_.emplace_back().empty(); }
  bool end_object() override {
    open_objects_.pop_back();
    return true;
  }
  bool key(std::string& name) override {
    if (open_objects_.back().insert(name).second) return true;
    throw UsageError("{} has the key '{}' twice. Keep one of them.", source_, name);
  }
  bool parse_error(std::size_t, const std::string&, const json::exception& error) override {
    constexpr std::size_t kLongest = 200;
    const std::string_view what = error.what();
    throw UsageError("{} is not valid JSON: {}. Correct the file.", source_,
                     valid_utf8(what.substr(what.find("] ") + 2, kLongest)));
  }

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(std::int64_t) override { return true; }
  bool number_unsigned(std::uint64_t) override { return true; }
  bool number_float(double, const std::string&) override { return true; }
  bool string(std::string&) override { return true; }
  bool binary(json::binary_t&) override { return true; }
  bool start_array(std::size_t) override { return true; }
  bool end_array() override { return true; }

 private:
  const std::string& source_;
  std::vector<std::set<std::string>> open_objects_;
};

}  // namespace

json parse_saved_json(std::string_view bytes, const std::string& source) {
  std::string text = decode_text(bytes);
  make_strict(text, source);
  if (trim(text).empty()) {
    throw UsageError("{} is empty. Check that it is the file you meant.", source);
  }
  SyntaxChecker checker(source);
  json::sax_parse(text, &checker);
  return json::parse(text);
}

}  // namespace collbench
