# crosstie test tests.yaml --crash

defaults:
  input: Ada Lovelace
  answers: [3]
  # What the server's annotations say. A scripted server has none of its own.
  effects:
    office.create_record: idempotent
    office.create_mailbox: idempotent
    office.assign_desk: idempotent
    office.print_badge: read
  tools:
    office.create_record:
      data: {employee_id: E-1, name: Ada Lovelace, role: Engineer, manager: Charles}
    office.send_email: {data: {email_id: M-1}}
    office.create_mailbox: {data: {email: ada@example.com}}
    office.order_laptop: {data: {order_id: PO-1}}
    office.assign_desk: {data: {desk: 3-01}}
    office.print_badge: {text: The badge of Ada Lovelace, data: {desk: 3-01}}

cases:
  - name: onboards a new employee
    approvals: {office.order_laptop: approve}
    expect:
      questions: [{contains: Which floor should Ada Lovelace sit on?}]
      artifacts:
        summary: {data: {employee_id: E-1, laptop_order: PO-1, desk: 3-01}}
        badge: The badge of Ada Lovelace
      calls:
        office.order_laptop: 1
        office.assign_desk: [{floor: "3"}]
        office.send_email: [{to: Ada Lovelace}, {to: Charles}]

  - name: orders no laptop that is denied
    answers: []
    approvals: {office.order_laptop: deny}
    expect:
      state: failed
      message: {contains: denied}
      calls: {office.order_laptop: 0}

  - name: rejects a message without a name
    input: ""
    answers: []
    expect: {state: rejected, calls: {hr: 0}}
