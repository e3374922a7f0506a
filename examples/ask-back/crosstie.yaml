# A Python script that asks back. While it waits for the answer, no process runs.
#
#   crosstie serve
#   crosstie send table "Da Enzo"

agents:
  table:
    description: Drafts a request for a table. Send the name of a restaurant.
    command: [python3, table.py]
    events: true
    # The script changes nothing, so after a crash it is simply run again.
    effect: read
