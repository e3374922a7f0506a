"""MCP clients that call one tool. `harness/mcp_clients.py` says how they are driven."""
