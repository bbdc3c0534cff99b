//! MCP tools over the operations.
