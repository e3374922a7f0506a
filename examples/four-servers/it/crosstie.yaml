# One of the four servers that ../onboarding/crosstie.yaml describes.

server:
  listen: 127.0.0.1:7402

mcp:
  office:
    command: crosstie
    args: [example-tools, onboarding]
    tools:
      # A person approves each order, and no crash repeats one.
      order_laptop: {effect: irreversible}

agents:
  it:
    description: Sets up e-mail and orders a laptop
    steps:
      - id: mailbox
        tool: office.create_mailbox
        with:
          employee_id: ${{ input.data.employee_id }}
          name: ${{ input.data.name }}
      - id: laptop
        tool: office.order_laptop
        with:
          employee_id: ${{ input.data.employee_id }}
          name: ${{ input.data.name }}
          model: 14-inch
    output:
      email: ${{ steps.mailbox.data.email }}
      laptop_order: ${{ steps.laptop.data.order_id }}
