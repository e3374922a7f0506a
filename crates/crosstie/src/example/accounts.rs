//! The invoice example's MCP server: it reads invoices, and writes payments to a ledger.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::ledger::Ledger;
use super::server::{failed, tool};

/// The most bytes that a page may unpack to.
const LARGEST_PAGE: usize = 16 << 20;

#[derive(Deserialize, JsonSchema)]
struct Pdf {
    /// The file.
    base64: String,
}

#[derive(Deserialize, JsonSchema)]
struct Payment {
    invoice: String,
    iban: String,
    cents: u64,
}

pub(super) struct Accounts {
    payments: Mutex<Ledger>,
}

impl Accounts {
    pub(super) fn new(records: &Path) -> Self {
        let payments = Mutex::new(Ledger::new(records.join("payments.jsonl")));
        Self { payments }
    }

    fn run(&self, tool: &str, args: Value) -> anyhow::Result<Value> {
        match tool {
            "read_invoice" => invoice(&text_of(&serde_json::from_value(args)?)?),
            "pay" => self.pay(&serde_json::from_value(args)?),
            _ => bail!("there is no tool `{tool}`"),
        }
    }

    /// The bank knows no idempotency keys: a second call is a second payment.
    fn pay(&self, payment: &Payment) -> anyhow::Result<Value> {
        let mut payments = self.payments.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(payments.append(None, |number| {
            json!({
                "payment_id": format!("P-{number}"),
                "invoice": payment.invoice,
                "iban": payment.iban,
                "cents": payment.cents,
            })
        })?)
    }
}

impl ServerHandler for Accounts {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("accounts", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let read = ToolAnnotations::new().read_only(true);
        let irreversible = ToolAnnotations::new().destructive(true);
        Ok(ListToolsResult::with_all_items(vec![
            tool::<Pdf>("read_invoice", "Gives a PDF's text and figures", &read),
            tool::<Payment>("pay", "Pays an invoice", &irreversible),
        ]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let result = self.run(&request.name, request.arguments.unwrap_or_default().into());
        Ok(result
            .map_or_else(failed, CallToolResult::structured)
            .into())
    }
}

fn text_of(pdf: &Pdf) -> anyhow::Result<String> {
    let bytes = BASE64_STANDARD.decode(&pdf.base64)?;
    let document = lopdf::Document::load_mem(&bytes).context("the file is not a readable PDF")?;
    let pages: Vec<_> = document.get_pages().into_keys().collect();
    let text = document.extract_text_with_limit(&pages, LARGEST_PAGE);
    text.context("the PDF's text cannot be read")
}

/// Finds an invoice's figures in lines such as `Net: 80.00 EUR`.
fn invoice(text: &str) -> anyhow::Result<Value> {
    let field = |label: &str| {
        let mut lines = text.lines().filter_map(|line| line.split_once(':'));
        let found = lines.find(|(name, _)| name.trim().eq_ignore_ascii_case(label));
        let value = found.map(|(_, value)| value.trim());
        value.with_context(|| format!("the invoice has no line that starts with `{label}:`"))
    };
    let amount = |label: &str| {
        cents(field(label)?).with_context(|| format!("`{label}:` needs an amount like 80.00 EUR"))
    };
    let percent = field("VAT rate")?
        .trim_end_matches(['%', ' '])
        .parse::<u8>();
    Ok(json!({
        "number": field("Invoice")?,
        "goods": field("Goods")?,
        "iban": field("IBAN")?,
        "net_cents": amount("Net")?,
        "vat_percent": percent.context("`VAT rate:` needs a whole percentage like 19 %")?,
        "total_cents": amount("Total")?,
        "text": text,
    }))
}

fn cents(amount: &str) -> Option<u64> {
    let (euros, cents) = amount.strip_suffix("EUR")?.trim().split_once('.')?;
    (cents.len() == 2).then(|| format!("{euros}{cents}").parse().ok())?
}
