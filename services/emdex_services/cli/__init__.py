"""The commands on collections. Each imports the library inside, so that `emdex` starts fast."""
