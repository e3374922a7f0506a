# A LangGraph graph as an A2A agent.
#
#   pip install langgraph starlette uvicorn
#   uvicorn serve:app
#   crosstie serve
#   crosstie send triage --data '{"text": "The shop is down"}'

agents:
  triage:
    description: Triages a support ticket
    http: ${GRAPH_URL:-http://127.0.0.1:8000/}
    # The graph changes nothing, so after a crash it is simply run again.
    effect: read
    input_modes: [application/json]
    input_schema:
      type: object
      required: [text]
      properties:
        text: {type: string}
