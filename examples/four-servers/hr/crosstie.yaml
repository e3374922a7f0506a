# One of the four servers that ../onboarding/crosstie.yaml describes.

server:
  listen: 127.0.0.1:7401

mcp:
  office:
    command: crosstie
    args: [example-tools, onboarding]

agents:
  hr:
    description: Makes the employee record and sends the welcome e-mail
    steps:
      - id: record
        tool: office.create_record
        with: "${{ input.data != null ? input.data : {'name': input.text} }}"
      - tool: office.send_email
        with:
          to: ${{ steps.record.data.name }}
          subject: Welcome aboard
          body: Your employee number is ${{ steps.record.data.employee_id }}.
    output: ${{ steps.record.data }}
