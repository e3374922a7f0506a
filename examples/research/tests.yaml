# crosstie test tests.yaml --crash

cases:
  - name: asks back, hears both sides and recommends
    input: Should we move?
    answers: [From SQLite to PostgreSQL]
    models:
      research:
        - ask: Move from where to where?
        - when: {contains: PostgreSQL}
          calls:
            - {agent: advocate, with: Move from SQLite to PostgreSQL}
            - {agent: sceptic, with: Move from SQLite to PostgreSQL}
        - when: {contains: One more server}
          text: Stay until you need a second node.
      advocate: {data: {points: [Several writers], confidence: medium}}
      sceptic:
        # This does not fit the schema, so it is sent back.
        - data: {points: [], confidence: high}
        - data: {points: [One more server], confidence: high}
    expect:
      output: Stay until you need a second node.
      calls: {advocate: 1, sceptic: 1}
