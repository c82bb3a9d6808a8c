#include "reporters/json/json.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <random>

#include "collectives/core/files.hpp"
#include "sample_reports.hpp"

namespace collbench {
namespace {

using Json = nlohmann::ordered_json;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string written(const Report& report) { return render_json({&report, 1}); }

auto refused_with(const std::string& message) {
  return ThrowsMessage<UsageError>(HasSubstr(message));
}

auto reading(const std::string& text) {
  return [text] { parse_json_reports(text); };
}

auto reading_with(const std::string& pointer, const Json& value) {
  Json report = Json::parse(written(samples::healthy()));
  report[Json::json_pointer(pointer)] = value;
  return reading(report.dump());
}

TEST(Json, HasTheDocumentedFieldsWithNullForTheUnknown) {
  const Json report = Json::parse(written(samples::healthy()));
  EXPECT_EQ(report.begin().key(), "schema_version");
  EXPECT_EQ(report["status"], "passed");
  EXPECT_EQ(report["ranks"][1]["host"], "node2");
  const Json& result = report["results"][1];
  EXPECT_EQ(result["case_id"], "all_reduce/sum/float32/1048576/out/world");
  EXPECT_EQ(result["bytes"], 1048576);
  EXPECT_EQ(result["time_us"]["median"], 200);
  EXPECT_TRUE(result.at("root").is_null());
  EXPECT_TRUE(result["time_us"].at("p99").is_null());
}

TEST(Json, ReadsBackEveryFieldExactly) {
  const std::vector reports{samples::full("\"a\\\n\x1b é \U0001F600"), samples::healthy()};
  const std::string text = render_json(reports);
  const Json fields = Json::parse(text)[0].flatten();
  for (const auto& field : fields.items()) EXPECT_FALSE(field.value().is_null()) << field.key();
  const std::vector<Report> read = parse_json_reports(text);
  EXPECT_EQ(render_json(read), text);
  EXPECT_EQ(read.at(0).results.at(0).key, reports[0].results[0].key);
  EXPECT_EQ(read[0].results[0].time_us.median, 0.1 + 0.2);
  EXPECT_EQ(read[0].results[0].count, UINT64_MAX);
}

/// The schema must name exactly the fields that are written, in their order.
void expect_described(const Json& value, const Json& part, const Json& schema) {
  if (part.contains("anyOf")) return expect_described(value, part["anyOf"][0], schema);
  if (part.contains("$ref")) {
    const Json::json_pointer target(part["$ref"].get<std::string>().substr(1));
    return expect_described(value, schema.at(target), schema);
  }
  if (value.is_array()) return expect_described(value.at(0), part.at("items"), schema);
  if (!value.is_object() || part.contains("additionalProperties")) return;
  ASSERT_EQ(value.size(), part.at("properties").size()) << value;
  auto described = part["properties"].begin();
  for (auto field = value.begin(); field != value.end(); ++field, ++described) {
    EXPECT_EQ(field.key(), described.key());
    expect_described(*field, *described, schema);
  }
}

TEST(Json, MatchesItsSchema) {
  const auto tests = std::filesystem::path(FIXTURES).parent_path();
  const Json schema = Json::parse(read_file(tests / "../configs/report.schema.json", 1 << 20));
  expect_described(Json::parse(written(samples::full("x"))), schema["else"], schema);
  Json kinds;
  for (const auto& kind : kFindingKinds) kinds.push_back(kind.name);
  EXPECT_EQ(schema["$defs"]["finding"]["properties"]["kind"]["enum"], kinds);
}

TEST(Json, SurvivesInvalidTextAndNumbers) {
  Report report = samples::full("caf\xE9");
  report.results[0].time_us.median = INFINITY;
  report.conclusions.patterns[0].speedup = NAN;
  const Report read = parse_json_reports(written(report)).at(0);
  EXPECT_EQ(read.ranks.at(0).host, "café");
  EXPECT_EQ(read.results.at(0).time_us.median, std::nullopt);
  EXPECT_TRUE(std::isnan(read.conclusions.patterns.at(0).speedup));
}

TEST(Json, ToleratesUnknownAndMissingFields) {
  const auto reports = parse_json_reports(R"({"later": {"a": [1, {}]}, "status": "slow",
      "exit_code": 3, "schema_version": 1, "run": null, "results": [
      {"case_id": "x", "collective": "barrier", "status": "passed", "bytes": 8.0, "later": []}]})");
  EXPECT_EQ(reports.at(0).status, Status::slow);
  EXPECT_EQ(reports[0].results.at(0).key.bytes, 8U);
  EXPECT_EQ(reports[0].results[0].key.layout, "world");
}

TEST(Json, NamesThePlaceOfAProblem) {
  EXPECT_THAT(reading_with("/results/1/time_us/median", "3"),
              refused_with("results[1].time_us.median must be a number"));
  EXPECT_THAT(reading_with("/results/0/bytes", -1), refused_with("results[0].bytes must be"));
  EXPECT_THAT(reading_with("/results/0/bytes", 1.5), refused_with("results[0].bytes must be"));
  EXPECT_THAT(reading_with("/ranks/0/rank", 1LL << 40), refused_with("ranks[0].rank must be"));
  EXPECT_THAT(reading_with("/results/0", nullptr), refused_with("results[0] must be an object"));
  EXPECT_THAT(reading_with("/results", Json::object()), refused_with("results must be a list"));
  EXPECT_THAT(reading_with("/status", "fine"), refused_with("status must be passed, wrong"));
  EXPECT_THAT(reading_with("/status", nullptr), refused_with("status must be"));
  EXPECT_THAT(reading_with("/schema_version", 0), refused_with("schema_version must be"));
  EXPECT_THAT(reading("{}"), refused_with("the report has no 'schema_version'"));
  EXPECT_THAT(reading("[]"), refused_with("no report"));
  EXPECT_THAT(reading("{\n\"status\": "), refused_with("line 2"));
  EXPECT_THAT(reading(std::string(100000, '[')), refused_with("nested past 64"));
}

TEST(Json, BlamesANewerVersionRatherThanItsFields) {
  EXPECT_THAT(reading(R"({"results": 5, "schema_version": 2})"), refused_with("Use a newer"));
}

TEST(Json, ReadsOrRefusesDamagedText) {
  const std::string whole = written(samples::full("x"));
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 500; ++trial) {
    std::string text = whole;
    text.replace(random() % text.size(), random() % 12, whole, random() % whole.size(),
                 random() % 12);
    try {
      EXPECT_TRUE(Json::accept(render_json(parse_json_reports(text))));
    } catch (const UsageError&) {
      ++refused;
    }
  }
  EXPECT_THAT(refused, testing::AllOf(testing::Gt(100), testing::Lt(500)));
}

TEST(Json, EvidenceOfEveryShapeComesBack) {
  Report report;
  report.findings.push_back(make_finding(Reason::rank_died,
                                         {{"flag", true},
                                          {"count", -3},
                                          {"time_us", 2.5},
                                          {"step", "a \"step\""},
                                          {"ranks", std::vector{1, 2}},
                                          {"hosts", EvidenceValue::Texts{"a", "b"}}},
                                         {1}));
  report.findings[0].affected_hosts = {"b"};
  const Finding read = parse_json_reports(render_json({&report, 1})).at(0).findings.at(0);
  EXPECT_EQ(read.evidence, report.findings[0].evidence);
  EXPECT_EQ(read.affected_hosts, report.findings[0].affected_hosts);
  EXPECT_EQ(read.subject, (Subject{SubjectType::rank, "1"}));
  EXPECT_EQ(read.message, "rank 1 died during a \"step\".");
}

}  // namespace
}  // namespace collbench
