#include "cli/controls.h"

#include <algorithm>
#include <array>

#include "cli/arguments.h"
#include "cli/steer.h"
#include "core/error.h"
#include "core/json.h"
#include "os/process.h"
#include "view/parameters.h"

namespace stretto {
namespace {

// No other word may reach the command's parser, where --help would end the server.
constexpr std::array<std::string_view, 6> kControlOptions = {
    "param", "from", "max-concurrent", "samples", "time-budget", "use-gpus"};

// The GPUs that the run may use; none if it has never had any.
std::optional<std::string> gpus_in_use(const RunState& run) {
  Words used;
  bool has_any = false;
  for (std::uint32_t node = 0; node < run.cluster().node_count(); ++node) {
    const NodeSpec& spec = run.cluster().spec(NodeId{node});
    for (const std::string& gpu : spec.gpu_names) {
      has_any = true;
      const std::string address = gpu_address(spec, gpu);
      if (std::ranges::count(run.settings().lent_gpus, address) +
              std::ranges::count(used, address) ==
          0)
        used.push_back(address);
    }
  }
  if (!has_any) return std::nullopt;
  return run.settings().lent_gpus.empty() ? "all" : join_some(used, 8);
}

// Another site can point a name of its own at this machine, but not an address or these names.
bool names_this_machine(const std::string& header, const std::string& listening_on) {
  if (header.starts_with('[')) return true;
  const std::string name = header.substr(0, header.find(':'));
  const bool is_address =
      !name.empty() && name.find_first_not_of("0123456789.") == std::string::npos;
  const auto is_name = [&](const std::string& own) {
    return std::ranges::equal(name, own, [](unsigned char left, unsigned char right) {
      return std::tolower(left) == std::tolower(right);
    });
  };
  return is_address || is_name("localhost") || is_name(listening_on) || is_name(host_name());
}

// The body is {"command": "add", "run": 1, "trial": 3, "options": [["param", "lr=0.1"]]}.
Words words_of_instruction(const std::string& body, const RunLocation& run) {
  const Value given = parse_json(body).value_or(Value());
  const Value* command = given.find("command");
  const Value* shown = given.find("run");
  require(command != nullptr && shown != nullptr,
          "The instruction must be JSON with a command and a run.");
  require(shown->number() == run.run,
          "The folder has a newer run than the one that the page showed. Look again.");
  Words words = {to_text(*command), run.own_path()};
  if (const Value* trial = given.find("trial")) {
    require(trial->as<std::int64_t>() != nullptr && trial->number() >= 0,
            "The trial must be given by its number.");
    words.push_back(to_text(*trial));
  }
  require(words[0] != "stop" || words.size() > 2, "Name the trial to stop.");
  const Value* options = given.find("options");
  if (options == nullptr) return words;
  require(options->sequence() != nullptr, "The options must be a list.");
  for (const Value& option : *options->sequence()) {
    const List* pair = option.sequence();
    require(pair != nullptr && pair->size() == 2 &&
                std::ranges::count(kControlOptions, to_text(pair->front())) > 0,
            "The dashboard has no option {}.", brief_text(option));
    words.push_back(format("--{}={}", to_text(pair->front()), to_text(pair->back())));
  }
  return words;
}

}  // namespace

Dict controls_for(const RunView& view) {
  const Settings& settings = view.state().settings();
  List parameters;
  for (const ParameterColumn& column : parameter_columns(settings.space)) {
    // A branch is chosen by the member that names it, or else by giving one of its parameters.
    const bool is_branch = !column.branches.empty();
    if (is_branch && !column.naming_key) continue;
    parameters.emplace_back(
        Dict{{"name", is_branch ? format("{}/{}", column.name(), to_text(*column.naming_key))
                                : column.name()},
             {"domain", domain_text(column)},
             {"is_branch", is_branch}});
  }
  Dict limits = {
      {"max-concurrent",
       settings.max_concurrent ? std::to_string(*settings.max_concurrent) : "no limit"},
      {"samples", settings.num_samples < 0 ? "no limit" : std::to_string(settings.num_samples)},
      {"time-budget",
       settings.time_budget_s ? duration_text(*settings.time_budget_s) : "no limit"}};
  if (const auto gpus = gpus_in_use(view.state())) set(limits, "use-gpus", *gpus);
  return {{"run", std::int64_t{view.location().run}},
          {"parameters", std::move(parameters)},
          {"limits", std::move(limits)}};
}

HttpAnswer answer_instruction(const HttpRequest& request, const RunLocation& run,
                              const std::string& host) {
  if (!request.is_post) return {405, "text/plain", "An instruction must be a POST.\n"};
  if (!names_this_machine(request.host, host) || request.origin != "http://" + request.host) {
    return {403, "text/plain",
            "Instructions are taken only from the dashboard's own page, opened by the printed "
            "address or on localhost.\n"};
  }
  // A form of another page cannot send this type, and its scripts would first have to be allowed.
  if (request.content_type != "application/json")
    return {415, "text/plain", "An instruction must be application/json.\n"};
  Dict answer;
  try {
    answer = {{"refused", false}, {"message", steer(words_of_instruction(request.body, run))}};
  } catch (const Error& error) {
    answer = {{"refused", true}, {"message", spell_settings(error.marked(), Spelling::command)}};
  }
  return {200, "application/json", strict_json(answer)};
}

}  // namespace stretto
