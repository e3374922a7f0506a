# crosstie test tests.yaml --crash

defaults:
  # The script itself is what is tested.
  real: [table]

cases:
  - name: asks until it has a number
    input: Da Enzo
    answers: [a few, 4]
    expect:
      questions: [For how many people at Da Enzo?, {contains: give a number}]
      output:
        text: A table for 4 at Da Enzo, please.
        data: {restaurant: Da Enzo, people: 4}

  - name: rejects a message without a restaurant
    input: " "
    expect: {state: rejected, message: Name a restaurant.}
