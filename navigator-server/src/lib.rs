//! The network side of Navigator, an embeddable MCP gateway, and the navigator binary.
