"""The MCP server, through which a language model reads the web."""
