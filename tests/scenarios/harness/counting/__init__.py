"""Runs one history of requests through the Lua, the memory store and a reference model."""
