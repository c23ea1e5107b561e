"""One module per file format, to and from the core types. The only layer that knows users' files."""
