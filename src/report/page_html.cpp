// Embeds the page that CMake joins from the files of web/. It has definitions of its own and so is
// compiled alone, which is quick only while it includes nothing.
asm(".pushsection .rodata\n"
    ".hidden stretto_page\n"
    ".global stretto_page\n"
    "stretto_page: .incbin \"" STRETTO_PAGE
    "\"\n"
    ".byte 0\n"
    ".ident \"" STRETTO_PAGE_DIGEST
    "\"\n"
    ".popsection");
