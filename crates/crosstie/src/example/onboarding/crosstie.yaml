# Employee onboarding: a coordinator and three departments, over one MCP server.
#
#   crosstie serve
#   crosstie send onboarding "Ada Lovelace"
#   crosstie inbox

mcp:
  # This server is part of the crosstie binary. Its tools only write files, under ./records.
  office:
    command: crosstie
    args: [example-tools, onboarding]
    tools:
      # A person approves each order, and no crash repeats one.
      order_laptop: {effect: irreversible}

agents:
  onboarding:
    description: Onboards a new employee. Send a name, or data with name, role and manager.
    steps:
      - if: ${{ input.text == "" && input.data == null }}
        reject: Send the new employee's name as text, or as data with name, role and manager.
      - id: hr
        status: Handing over to HR
        agent: hr
      - status: Handing over to IT and Facilities
        parallel:
          - id: it
            agent: it
            with: ${{ steps.hr.data }}
          - id: facilities
            agent: facilities
            with: ${{ steps.hr.data }}
      - status: Telling the hiring manager
        tool: office.send_email
        with:
          to: ${{ steps.hr.data.manager }}
          subject: ${{ steps.hr.data.name }} is ready to start
          body: >-
            The mailbox is ${{ steps.it.data.email }}, the laptop order is
            ${{ steps.it.data.laptop_order }} and the desk is ${{ steps.facilities.data.desk }}.
    artifacts:
      summary:
        employee_id: ${{ steps.hr.data.employee_id }}
        name: ${{ steps.hr.data.name }}
        role: ${{ steps.hr.data.role }}
        manager: ${{ steps.hr.data.manager }}
        email: ${{ steps.it.data.email }}
        laptop_order: ${{ steps.it.data.laptop_order }}
        desk: ${{ steps.facilities.data.desk }}
      badge: ${{ steps.facilities }}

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
