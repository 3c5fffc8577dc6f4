// Values and the forms they are written in: the codec, wire frames, JSON and CSV.
#include <cmath>

#include "core/bytes.h"
#include "core/codec.h"
#include "core/json.h"
#include "core/limits.h"
#include "results/csv.h"
#include "support.h"
#include "wire/framing.h"

namespace stretto {
namespace {

template <typename T>
std::string encode(const T& record) {
  std::string bytes;
  Encoder(bytes).put(record);
  return bytes;
}

Value every_kind_of_value() {
  return Dict{{"none", Value()},
              {true, INT64_MIN},
              {Tuple{{1, "key"}}, List{INT64_MAX, -1, 0.1, HUGE_VAL, std::string("a\0b", 3)}},
              {"object", Opaque{"payload", std::make_shared<Value>("shown")}}};
}

struct Older {
  int count = 0;
};
struct Newer {
  int count = 0;
  std::string added = "default";
};

TEST(Codec, ValuesComeBackAsTheyWere) {
  const auto back = decode<Value>(encode(every_kind_of_value()));
  EXPECT_EQ(back, every_kind_of_value());
  EXPECT_EQ(to_text(*back.find("object")), "shown");
  EXPECT_TRUE(std::isnan(decode<double>(encode(double{NAN}))));
  EXPECT_TRUE(std::signbit(decode<double>(encode(-0.0))));
}

TEST(Codec, TheBytesAreThoseDocumented) {
  EXPECT_EQ(encode(300U), "\xAC\x02");
  EXPECT_EQ(encode(Newer{-2, "hi"}), "\x02\x03\x02hi");
  EXPECT_EQ(encode(Value(Dict{{"a", true}})),
            "\x07\x01\x02\x04\x01"
            "a\x01\x01");
  EXPECT_EQ(crc32c("123456789"), 0xE3069283);
  EXPECT_EQ(crc32c(std::string(32, '\xFF')), 0x62A8AB43);
}

TEST(Codec, AddedFieldsKeepTheirDefaultsAndUnknownOnesAreRefused) {
  const auto newer = decode<Newer>(encode(Older{7}));
  EXPECT_EQ(newer.count, 7);
  EXPECT_EQ(newer.added, "default");
  EXPECT_TRUE(
      fails_with(ErrorKind::corrupt, "unknown fields", [] { decode<Older>(encode(Newer{})); }));
}

TEST(Codec, RefusesWhatDoesNotDecode) {
  const std::string whole = encode(every_kind_of_value());
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_TRUE(fails_with(ErrorKind::corrupt, "ends early",
                           [&] { decode<Value>(whole.substr(0, size)); }));
  }
  EXPECT_TRUE(fails_with(ErrorKind::corrupt, "after the end", [&] { decode<Value>(whole + "x"); }));
  EXPECT_TRUE(
      fails_with(ErrorKind::corrupt, "out of range", [] { decode<std::uint8_t>(encode(256U)); }));
  std::string lists;
  while (lists.size() < 100'000) lists += "\x05\x01";
  EXPECT_TRUE(fails_with(ErrorKind::corrupt, "too deeply", [&] { decode<Value>(lists); }));
}

TEST(Value, APathFindsNestedAndSlashedNames) {
  const Value metrics = Dict{{"a", Dict{{"b", 1}}}, {"a/c", 2}, {"ab", 3}, {4, 5}};
  EXPECT_EQ(*metrics.find("a/b"), Value(1));
  EXPECT_EQ(*metrics.find("a/c"), Value(2));
  EXPECT_EQ(*metrics.find("ab"), Value(3));
  EXPECT_EQ(*metrics.find("4"), Value(5));
  EXPECT_EQ(metrics.find("a/d"), nullptr);
  EXPECT_EQ(flatten(metrics).front().first, "a/b");
}

TEST(Value, IsWrittenAsPythonWouldWriteIt) {
  const Value value = List{1.0, 1e-5, 1e16, NAN, -HUGE_VAL, Tuple{{"a\""}}, Value(), false};
  EXPECT_EQ(to_text(List{1.0, 1e-5, 1e16, Tuple{{"a"}}, Value()}),
            "[1.0, 1e-05, 1e+16, ('a',), None]");
  std::string json;
  append_json(json, value);
  EXPECT_EQ(json, R"([1.0, 1e-05, 1e+16, NaN, -Infinity, ["a\""], null, false])");
}

TEST(Json, AnyTextIsWrittenAsValidJson) {
  const std::string text = std::string(1000, '\n') + std::string("\0\\\"ż", 5);
  const Value value = Dict{{text, 0.5}, {"a", List{}}};
  EXPECT_EQ(parse_json(strict_json(value)), value);
  EXPECT_EQ(strict_json(List{"caf\xE9", NAN}), "[\"caf\uFFFD\", null]");
  EXPECT_EQ(pretty_json(Dict{{"b", "\xFF"}, {1, List{}}}),
            "{\n  \"1\": [],\n  \"b\": \"\uFFFD\"\n}");
}

TEST(Wire, MessagesSurviveArrivingByteByByte) {
  std::string stream;
  append_message(stream, ReportMessage{.serial = 9, .report = {.metrics = every_kind_of_value()}});
  append_message(stream, Dismiss{});
  std::vector<Message> taken;
  std::string buffer;
  for (const char byte : stream) {
    std::string_view rest = buffer += byte;
    if (auto message = take_message(rest)) taken.push_back(*std::move(message));
    buffer = std::string(rest);
  }
  ASSERT_EQ(taken.size(), 2);
  EXPECT_EQ(std::get<ReportMessage>(taken[0]).serial, 9);
  EXPECT_EQ(std::get<ReportMessage>(taken[0]).report.metrics, every_kind_of_value());
  EXPECT_TRUE(std::holds_alternative<Dismiss>(taken[1]));
  EXPECT_EQ(buffer, "");
}

TEST(Wire, RefusesAnOverlongMessageBeforeItArrivesAndAnUnknownOne) {
  const auto take = [](std::size_t length, std::string_view body) {
    std::string frame;
    append_raw(frame, static_cast<std::uint32_t>(length));
    std::string_view bytes = frame += body;
    return take_message(bytes);
  };
  EXPECT_FALSE(take(kMaxMessageBytes, ""));
  EXPECT_TRUE(
      fails_with(ErrorKind::corrupt, "a message of", [&] { take(kMaxMessageBytes + 1, ""); }));
  EXPECT_TRUE(fails_with(ErrorKind::corrupt, "unknown kind", [&] { take(1, "\x7F"); }));
}

// Adds a report as a trial's folder does, and returns the file.
std::string& add_report(CsvAppender& csv, std::string& file, const Value& report) {
  csv.add(flatten(report));
  return csv.needs_rewrite() ? file = csv.take_whole(file) : file += csv.take_new_rows();
}

TEST(Csv, ALateKeyGetsAColumnAndEarlierRowsArePadded) {
  CsvAppender csv;
  std::string file;
  add_report(csv, file, Dict{{"train", 1}, {"note", "a,\n\"b\""}});
  add_report(csv, file, Dict{{"val", Dict{{"loss", 0.5}}}});
  EXPECT_EQ(add_report(csv, file, Dict{{"note", "=1"}, {"train", -3}}),
            "train,note,val/loss\n1,\"a,\n\"\"b\"\"\",\n,,0.5\n-3,'=1,\n");
  EXPECT_FALSE(csv.needs_rewrite());
}

TEST(Csv, ResumingKeepsTheColumnsAndDropsSupersededRows) {
  std::string file = "a,\"b,c\"\n1,2\n3,4\n";
  CsvAppender csv;
  csv.resume(file, 1, true);
  EXPECT_EQ(add_report(csv, file, Dict{{"b,c", 5}, {"d", 6}}), "a,\"b,c\",d\n1,2,\n,5,6\n");
}

}  // namespace
}  // namespace stretto
