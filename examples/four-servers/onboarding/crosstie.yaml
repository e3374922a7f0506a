# Employee onboarding, with each department on a server of its own.
# Run `crosstie serve` here and in the three folders beside this one. Then:
#
#   crosstie send onboarding "Ada Lovelace"
#   crosstie inbox --config ../it/crosstie.yaml

server:
  listen: 127.0.0.1:7400

mcp:
  office:
    command: crosstie
    args: [example-tools, onboarding]

peers:
  hr: {url: "http://127.0.0.1:7401/agents/hr"}
  it: {url: "http://127.0.0.1:7402/agents/it"}
  facilities: {url: "http://127.0.0.1:7403/agents/facilities"}

agents:
  onboarding:
    description: Onboards a new employee. Send a name, or data with name, role and manager.
    steps:
      - if: ${{ input.text == "" && input.data == null }}
        reject: Send the new employee's name as text, or as data with name, role and manager.
      - id: hr
        status: Handing over to HR
        agent: hr
        # Waits for a department that is down. Work that it has taken is never sent again.
        retry: {attempts: 10}
      - status: Handing over to IT and Facilities
        parallel:
          - id: it
            agent: it
            retry: {attempts: 10}
            with: ${{ steps.hr.data }}
          - id: facilities
            agent: facilities
            retry: {attempts: 10}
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
