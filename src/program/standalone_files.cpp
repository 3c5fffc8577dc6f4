// Embeds the Python files that CMake joins. It has definitions of its own and so is compiled alone,
// which is quick only while it includes nothing.
asm(".pushsection .rodata\n"
    ".hidden stretto_standalone\n"
    ".global stretto_standalone\n"
    "stretto_standalone: .incbin \"" STRETTO_STANDALONE
    "\"\n"
    ".byte 0\n"
    ".ident \"" STRETTO_STANDALONE_DIGEST
    "\"\n"
    ".popsection");
