server:
  listen: ${LISTEN:-127.0.0.1:7400}

agents:
  pricing:
    description: Prices an order
    private: true
    output:
      euros: ${{ input.data.count * 250 }}
