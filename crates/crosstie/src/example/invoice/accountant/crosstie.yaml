# The outside accountant: a server of its own, which the invoice agent knows as a peer.

server:
  listen: 127.0.0.1:7401

agents:
  accountant:
    description: Works out the VAT from the kind of goods, at 7% for printed matter and else 19%
    output:
      vat_cents: >-
        ${{ (input.data.net_cents * (input.data.goods.lowerAscii().contains('printed') ? 7 : 19) + 50) / 100 }}
