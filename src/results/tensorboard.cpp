#include "results/tensorboard.h"

#include <cmath>

#include "core/bytes.h"
#include "core/codec.h"
#include "core/text.h"

namespace stretto {
namespace {

// A protobuf key is the field's number times 8 plus its wire type.
enum Key : char {
  kEventTime = (1 * 8) + 1,
  kEventStep = 2 * 8,
  kEventFileVersion = (3 * 8) + 2,
  kEventSummary = (5 * 8) + 2,
  kEventSessionLog = (7 * 8) + 2,
  kSessionStatus = 1 * 8,
  kSummaryValue = (1 * 8) + 2,
  kValueTag = (1 * 8) + 2,
  kValueNumber = (2 * 8) + 5,
  kValueMetadata = (9 * 8) + 2,
  kMetadataPlugin = (1 * 8) + 2,
  kPluginName = (1 * 8) + 2,
  kPluginContent = (2 * 8) + 2,
  kContentSessionStart = (3 * 8) + 2,
  kSessionParameter = (1 * 8) + 2,
  kSessionStartTime = (5 * 8) + 1,
  kParameterName = (1 * 8) + 2,
  kParameterValue = (2 * 8) + 2,
  kNumberValue = (2 * 8) + 1,
  kStringValue = (3 * 8) + 2,
  kBoolValue = 4 * 8,
};

// Protobuf writes integers and strings as our own encoding does.
template <typename T>
void append_field(std::string& out, Key key, const T& value) {
  out += static_cast<char>(key);
  Encoder(out).put(value);
}

template <typename T>
std::string field(Key key, const T& value) {
  std::string out;
  append_field(out, key, value);
  return out;
}

std::string parameter_value(const Value& value) {
  if (const bool* flag = value.as<bool>()) return field(kBoolValue, *flag);
  if (const auto number = value.number()) return field(kNumberValue, *number);
  return field(kStringValue, std::string(cut(to_text(value), 1000)));
}

// TensorBoard works the experiment's columns out from these.
std::string session_start(const Value& config, double unix_time) {
  std::string session = field(kSessionStartTime, unix_time);
  for (const auto& [name, value] : flatten(config))
    session += field(kSessionParameter,
                     field(kParameterName, name) + field(kParameterValue, parameter_value(*value)));
  const std::string plugin = field(kPluginName, std::string("hparams")) +
                             field(kPluginContent, field(kContentSessionStart, session));
  return field(kSummaryValue, field(kValueTag, std::string("_hparams_/session_start_info")) +
                                  field(kValueMetadata, field(kMetadataPlugin, plugin)));
}

void append_checked(std::string& out, const std::string& bytes) {
  out += bytes;
  append_raw(out, std::rotr(crc32c(bytes), 15) + 0xA282EAD8U);
}

void append_event(std::string& out, double unix_time, std::uint64_t step, Key key,
                  const std::string& body) {
  std::string event;
  append_field(event, kEventTime, unix_time);
  append_field(event, kEventStep, step);
  append_field(event, key, body);
  std::string length;
  append_raw(length, std::uint64_t{event.size()});
  append_checked(out, length);
  append_checked(out, event);
}

std::uint64_t step_of(const Report& report) {
  const double step = report.number("training_iteration").value_or(-1);
  return step >= 0 && step < 0x1p63 ? static_cast<std::uint64_t>(step) : report.sequence;
}

void append_scalar(std::string& summary, const std::string& name, double number) {
  std::string value;
  // Ray's prefix, so that runs of both lie in the same charts.
  append_field(value, kValueTag, "ray/tune/" + name);
  value += static_cast<char>(kValueNumber);
  append_raw(value, static_cast<float>(number));
  append_field(summary, kSummaryValue, value);
}

}  // namespace

void append_events_header(std::string& out, double unix_time, const Value& config) {
  append_event(out, unix_time, 0, kEventFileVersion, "brain.Event:2");
  append_event(out, unix_time, 0, kEventSummary, session_start(config, unix_time));
}

void append_restart_event(std::string& out, const Report& report) {
  constexpr unsigned kStart = 1;
  std::string log;
  append_field(log, kSessionStatus, kStart);
  append_event(out, report.unix_time, step_of(report), kEventSessionLog, log);
}

void append_scalar_events(std::string& out, const Report& report) {
  std::string summary;
  for (const auto& [name, value] : flatten(report.metrics)) {
    const double number = value->number().value_or(NAN);
    if (!std::isnan(number) && name != "time_this_iter_s") append_scalar(summary, name, number);
  }
  append_scalar(summary, "time_this_iter_s", report.step_seconds);
  append_event(out, report.unix_time, step_of(report), kEventSummary, summary);
}

}  // namespace stretto
