# Invoice triage: three checkers vote on the VAT, and a person sees a split before the payment.
# Run `crosstie serve` here and in ./accountant. Then:
#
#   crosstie send invoice --file cables.pdf     # all agree, and it is small: paid at once
#   crosstie send invoice --file manuals.pdf    # two against one: it waits for a person
#   crosstie inbox

mcp:
  # This server is part of the crosstie binary. A payment is only a line under ./records.
  accounts:
    command: crosstie
    args: [example-tools, invoice]
    tools:
      pay:
        effect: irreversible
        # Small amounts need no person, as long as no decision had dissent.
        approval: {by: [finance], unless: "${{ args.cents < 10000 }}"}

peers:
  accountant: {url: "http://127.0.0.1:7401/agents/accountant", effect: read}

agents:
  invoice:
    description: Checks the VAT of an invoice, and pays it. Send one PDF.
    steps:
      - if: ${{ size(input.files) != 1 || !has(input.files[0].base64) }}
        reject: Send one invoice, as a PDF file.
      - id: invoice
        status: Reading the PDF
        tool: accounts.read_invoice
        with:
          base64: ${{ input.files[0].base64 }}
      - id: vat
        status: Asking three checkers for the VAT
        decide:
          among: [by-rate, by-total, accountant]
          # The peer is someone else's server, so the bank details stay here.
          with:
            goods: ${{ steps.invoice.data.goods }}
            net_cents: ${{ steps.invoice.data.net_cents }}
            vat_percent: ${{ steps.invoice.data.vat_percent }}
            total_cents: ${{ steps.invoice.data.total_cents }}
          compare: ${{ answer.data.vat_cents }}
          check: ${{ answer.data.vat_cents >= 0 }}
          rule: {quorum: 2}
          timeout: 1m
          by: [finance]
      - if: ${{ steps.invoice.data.net_cents + steps.vat.value != steps.invoice.data.total_cents }}
        reject: The VAT should be ${{ steps.vat.value }} cents, so the invoice's total is wrong.
      - id: payment
        status: Paying
        tool: accounts.pay
        with:
          invoice: ${{ steps.invoice.data.number }}
          iban: ${{ steps.invoice.data.iban }}
          cents: ${{ steps.invoice.data.total_cents }}
    output:
      payment: ${{ steps.payment.data.payment_id }}
      cents: ${{ steps.payment.data.cents }}
      vat_cents: ${{ steps.vat.value }}
      dissenters: ${{ steps.vat.dissent.map(ballot, ballot.agent) }}

  by-rate:
    description: Works out the VAT from the rate that the invoice states
    private: true
    output:
      vat_cents: ${{ (input.data.net_cents * input.data.vat_percent + 50) / 100 }}

  by-total:
    description: Works out the VAT from the invoice's total
    private: true
    output:
      vat_cents: ${{ input.data.total_cents - input.data.net_cents }}
