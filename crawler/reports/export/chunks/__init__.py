"""Pages as pieces of Markdown that an index can hold and cite."""
