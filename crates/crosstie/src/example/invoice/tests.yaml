# crosstie test tests.yaml --crash

defaults:
  input: {files: [cables.pdf]}
  effects: {accounts.read_invoice: read}
  tools:
    accounts.read_invoice:
      data:
        number: R-1041
        goods: Network cables
        iban: DE00
        net_cents: 5000
        vat_percent: 19
        total_cents: 5950
    accounts.pay: {data: {payment_id: P-1, cents: 5950}}

cases:
  - name: pays a small invoice at once when all agree
    peers:
      accountant: {data: {vat_cents: 950}}
    expect:
      output: {data: {payment: P-1, vat_cents: 950, dissenters: []}}
      calls:
        accounts.pay: [{invoice: R-1041, iban: DE00, cents: 5950}]
        # The bank details stay here.
        accountant: [{data: {net_cents: 5000, iban: null}}]

  - name: asks a person when the accountant dissents
    peers:
      accountant: {data: {vat_cents: 350}}
    approvals: {accounts.pay: approve}
    expect:
      output: {data: {vat_cents: 950, dissenters: [accountant]}}
      calls: {accounts.pay: 1}

  - name: rejects a message without a PDF
    input: Please pay
    expect: {state: rejected}
