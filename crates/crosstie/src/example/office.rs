//! What the example's tools do: each writes a line to a ledger.

use std::io;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::ledger::Ledger;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Hire {
    /// The full name.
    #[schemars(regex(pattern = r"\S"), length(max = 200))]
    name: String,
    /// The job title.
    role: Option<String>,
    /// The hiring manager.
    manager: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Email {
    to: String,
    subject: String,
    body: String,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Mailbox {
    employee_id: String,
    name: String,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Laptop {
    employee_id: String,
    name: String,
    model: String,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Desk {
    employee_id: String,
    /// The floor's number or name.
    #[schemars(regex(pattern = r"\S"))]
    floor: String,
}

/// The company's systems. `key` is a call's idempotency key.
pub(super) struct Office {
    employees: Ledger,
    emails: Ledger,
    mailboxes: Ledger,
    laptops: Ledger,
    desks: Ledger,
}

impl Office {
    pub(super) fn new(folder: &Path) -> Self {
        let ledger = |name| Ledger::new(folder.join(name));
        Self {
            employees: ledger("employees.jsonl"),
            emails: ledger("emails.jsonl"),
            mailboxes: ledger("mailboxes.jsonl"),
            laptops: ledger("laptops.jsonl"),
            desks: ledger("desks.jsonl"),
        }
    }

    pub(super) fn create_record(&mut self, hire: Hire, key: Option<&str>) -> io::Result<Value> {
        self.employees.append(key, |number| {
            json!({
                "employee_id": format!("E-{}", 1000 + number),
                "name": hire.name.trim(),
                "role": hire.role.as_deref().unwrap_or("New colleague"),
                "manager": hire.manager.as_deref().unwrap_or("Hiring manager"),
            })
        })
    }

    /// Like most mail servers, this one sends whatever it is given, twice if asked twice.
    pub(super) fn send_email(&mut self, email: Email) -> io::Result<Value> {
        self.emails.append(None, |number| {
            json!({
                "email_id": format!("M-{number}"),
                "to": email.to,
                "subject": email.subject,
                "body": email.body,
            })
        })
    }

    pub(super) fn create_mailbox(&mut self, user: Mailbox, key: Option<&str>) -> io::Result<Value> {
        let words = user.name.split(|letter: char| !letter.is_alphanumeric());
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        let local = words.join(".").to_lowercase();
        self.mailboxes.append(key, |number| {
            json!({
                "employee_id": user.employee_id,
                "email": format!("{local}{number}@example.com"),
            })
        })
    }

    /// The supplier knows no idempotency keys: a second call is a second laptop.
    pub(super) fn order_laptop(&mut self, laptop: Laptop) -> io::Result<Value> {
        self.laptops.append(None, |number| {
            json!({
                "order_id": format!("PO-{}", 5000 + number),
                "employee_id": laptop.employee_id,
                "name": laptop.name,
                "model": laptop.model,
            })
        })
    }

    pub(super) fn assign_desk(&mut self, desk: Desk, key: Option<&str>) -> io::Result<Value> {
        let floor = desk.floor.trim();
        self.desks.append(key, |number| {
            json!({
                "employee_id": desk.employee_id,
                "floor": floor,
                "desk": format!("{floor}-{number:02}"),
            })
        })
    }
}
