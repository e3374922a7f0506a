"""What the server scenarios of the MCP conformance suite call, as a 2026-07-28 server on stdio.

Crosstie exports it, so the suite sees only Crosstie's side of the protocol. It is written on plain
JSON-RPC, since no SDK lets a tool choose between a result, a question and a task.
"""
