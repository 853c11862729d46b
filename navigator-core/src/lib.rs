//! The engine, domain types and ports of Navigator, an embeddable MCP gateway.
