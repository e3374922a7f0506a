# What every node serves, beneath a `server` section of its own. A task's input is its job's name,
# and its output has the receipt of each call under the name of the step.
auth:
  keys:
    load: {key: the-key-of-the-load}
    watched: {key: the-key-of-the-watched}

mcp:
  desk:
    command: ${HARNESS}
    args: [tool]
    tools:
      read: {effect: read}
      upsert: {effect: idempotent}
      write: {effect: write}
      pay:
        effect: irreversible
        approval: {unless: "${{ has(args.small) }}"}

agents:
  echo:
    output: ${{ input.text }}

  steps:
    steps:
      - id: read
        tool: desk.read
        with: {key: "${{ input.text }}/read"}
        retry: &retry {attempts: 12, backoff: 20ms}
      - id: write
        status: Writing
        tool: desk.write
        with: {key: "${{ input.text }}/write", with: "${{ steps.read.data.receipt }}"}
        retry: *retry
      - id: upsert
        tool: desk.upsert
        with: {key: "${{ input.text }}/upsert", with: "${{ steps.write.data.receipt }}"}
        retry: *retry
    output:
      read: ${{ steps.read.data.receipt }}
      write: ${{ steps.write.data.receipt }}
      upsert: ${{ steps.upsert.data.receipt }}

  children:
    steps:
      - parallel:
          - {id: left, agent: left, with: "${{ input.text }}/left"}
          - {id: right, agent: right, with: "${{ input.text }}/right"}
    output:
      left: ${{ steps.left.text }}
      right: ${{ steps.right.text }}
  left: &writer
    private: true
    steps:
      - {id: write, tool: desk.write, with: {key: "${{ input.text }}"}, retry: *retry}
    output: ${{ steps.write.data.receipt }}
  right: *writer

  question:
    steps:
      - {id: answer, agent: asker}
      - id: answered
        tool: desk.write
        with: {key: "${{ input.text }}/answered", with: "${{ steps.answer.text }}"}
        retry: *retry
    output:
      answered: ${{ steps.answered.data.receipt }}
  asker:
    private: true
    steps:
      - ask: Who is it?

  approval:
    steps:
      - {id: paid, tool: desk.pay, with: {key: "${{ input.text }}/paid"}, retry: *retry}
    output:
      paid: ${{ steps.paid.data.receipt }}

  denial:
    steps:
      - {tool: desk.pay, with: {key: "${{ input.text }}/denied"}, retry: *retry}

  # The dissent keeps `unless` from waiving the approval.
  vote:
    steps:
      - id: vote
        decide: {among: [aye, yea, nay]}
      - id: voted
        tool: desk.pay
        with: {key: "${{ input.text }}/voted", with: "${{ steps.vote.value }}", small: true}
        retry: *retry
    output:
      voted: ${{ steps.voted.data.receipt }}
  aye: {private: true, output: for}
  yea: {private: true, output: for}
  nay: {private: true, output: against}

  tie:
    steps:
      - id: vote
        decide: {among: [heads, tails]}
      - id: settled
        tool: desk.write
        with: {key: "${{ input.text }}/settled", with: "${{ steps.vote.value }}"}
        retry: *retry
    output:
      settled: ${{ steps.settled.data.receipt }}
  heads: {private: true, output: heads}
  tails: {private: true, output: tails}

  chunks:
    http: ${CHUNKS}
    events: true
    effect: read
