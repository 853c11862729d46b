# Client scenarios of the MCP conformance suite that are known to fail, each with its reason.
# A scenario about tools, transport or authorization does not belong here.
client: []
