# The coordinator alone, with the three departments scripted.
#
#   crosstie test tests.yaml --crash

cases:
  - name: hands over to each department once
    input: Ada Lovelace
    answers: [3]
    peers:
      hr: {data: {employee_id: E-1, name: Ada Lovelace, role: Engineer, manager: Charles}}
      it: {data: {email: ada@example.com, laptop_order: PO-1}}
      facilities:
        - ask: Which floor?
        - {when: "3", data: {desk: 3-01}}
    tools:
      office.send_email: Sent
    expect:
      artifacts:
        summary: {data: {laptop_order: PO-1, desk: 3-01}}
      calls:
        hr: [Ada Lovelace]
        it: [{data: {employee_id: E-1}}]
        facilities: 1
        office.send_email: [{to: Charles}]
