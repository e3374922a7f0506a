# A supervisor that puts a question to two specialists, and weighs what they say.
#
#   export LLM_URL=https://api.openai.com/v1 LLM_MODEL=... LLM_KEY=...
#   crosstie serve
#   crosstie send research "Should a team of five move from SQLite to PostgreSQL?"
#
# Any server that speaks OpenAI's format will do. A local one needs no LLM_KEY.

models:
  main:
    provider: openai
    base_url: ${LLM_URL}
    model: ${LLM_MODEL}
    api_key: ${LLM_KEY:-}

agents:
  research:
    description: Researches a question from both sides, and recommends an answer
    model: main
    instructions: |
      You lead a piece of research. If the question is too vague to research, ask the caller
      what they mean. Then give it to the advocate and to the sceptic at the same time, with all
      that they need to know. Weigh their points, and end with a recommendation and what would
      change it.
    delegates: [advocate, sceptic]
    budget: {turns: 8, tokens: 100000}
    timeout: 1h

  advocate:
    description: Finds the strongest reasons in favour of a proposal
    private: true
    model: main
    instructions: You make the best case for a proposal. Give at most five points, each a sentence.
    may_ask: false
    output_schema: &findings
      type: object
      required: [points, confidence]
      properties:
        points: {type: array, items: {type: string}, minItems: 1, maxItems: 5}
        confidence: {enum: [low, medium, high]}

  sceptic:
    description: Finds the risks, costs and weak assumptions in a proposal
    private: true
    model: main
    instructions: You look for what is wrong with a proposal. Give at most five points, each a sentence.
    may_ask: false
    output_schema: *findings
