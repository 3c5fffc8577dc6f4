// Writes the fuzzers' first inputs into FOLDER/journal and FOLDER/wire, from simulated runs.
#include <cstdio>

#include "core/text.h"
#include "os/files.h"
#include "os/tls.h"
#include "sim/scenario.h"
#include "wire/framing.h"

namespace stretto {
namespace {

std::string messages_like(const Entry& entry) {
  std::string bytes;
  if (const auto* started = std::get_if<RunStarted>(&entry.fact)) {
    append_message(bytes, Setup{"1.0", {"python"}, {"A=b"}, started->settings.request.each});
  } else if (const auto* created = std::get_if<TrialCreated>(&entry.fact)) {
    append_message(bytes, Launch{.config = created->config, .request = created->request.each});
  } else if (const auto* reported = std::get_if<Reported>(&entry.fact)) {
    append_message(bytes, ReportMessage{.report = reported->report});
    append_message(bytes, Reply{.checkpoint = reported->report.checkpoint});
  } else if (const auto* change = std::get_if<StatusChanged>(&entry.fact)) {
    append_message(bytes, Ended{.failure = change->failure});
  }
  return bytes;
}

void write_corpus(const std::string& folder) {
  make_directories(folder + "/journal");
  make_directories(folder + "/wire");
  std::string client_hello;
  TlsSession(TlsSession::Role::client, "secret").shake_hands("", client_hello);
  write_file(folder + "/wire/client-hello", client_hello);
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    sim::Simulation run = sim::random_scenario(seed);
    std::string stream;
    run.observe = [&](const Entry& entry) {
      if (stream.size() < 512) stream += messages_like(entry);
    };
    write_file(format("{}/journal/{}", folder, seed),
               sim::simulate(run).segments.front().substr(0, 4096));
    write_file(format("{}/wire/{}", folder, seed), stream);
  }
}

}  // namespace
}  // namespace stretto

int main(int argc, char** argv) {
  if (argc != 2) {
    std::puts("Usage: fuzz-corpus FOLDER");
    return 2;
  }
  stretto::write_corpus(argv[1]);
}
