"""Ray's other and retired spellings, as thin aliases."""
