# One of the four servers that ../onboarding/crosstie.yaml describes.

server:
  listen: 127.0.0.1:7403

mcp:
  office:
    command: crosstie
    args: [example-tools, onboarding]

agents:
  facilities:
    description: Asks which floor, assigns a desk and returns a PDF badge
    steps:
      - id: floor
        ask: Which floor should ${{ input.data.name }} sit on?
      - id: desk
        tool: office.assign_desk
        with:
          employee_id: ${{ input.data.employee_id }}
          floor: ${{ steps.floor.text }}
      - tool: office.print_badge
        with:
          employee_id: ${{ input.data.employee_id }}
          name: ${{ input.data.name }}
          role: ${{ input.data.role }}
          desk: ${{ steps.desk.data.desk }}
