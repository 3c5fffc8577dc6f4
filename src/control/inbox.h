// A folder beside the journal, through which anyone who sees a run can instruct its driver. Each
// file is one instruction, named by its id. The driver records it, and then deletes the file.
#pragma once

#include <string>
#include <vector>

#include "journal/facts.h"
#include "journal/layout.h"

namespace stretto {

std::string inbox_file(const RunLocation& run, const std::string& id);
std::string new_instruction_id();
// Returns its id.
std::string send_instruction(const RunLocation& run, const Instruction& instruction);
// Oldest first. A file that holds no instruction, such as one of a newer release, is passed over.
std::vector<Instructed> read_inbox(const RunLocation& run);
// What a driver carries out as it starts. A stop was meant for an earlier one, and is deleted.
std::vector<Instructed> take_over_inbox(const RunLocation& run);

}  // namespace stretto
