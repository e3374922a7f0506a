//! One configured model, reached through genai.

mod relay;
mod reply;
mod request;
mod trouble;

use std::sync::Arc;
use std::time::Duration;

use crosstie_engine::telemetry::Span;
use genai::adapter::AdapterKind;
use genai::resolver::{AuthData, Endpoint};
use genai::{ModelIden, ServiceTarget};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue};
use tokio::sync::OnceCell;
use url::Url;

use self::relay::{Framer, Relay};
pub(super) use self::reply::{Incoming, Progress};
pub(super) use self::trouble::{Retry, Trouble};
use super::functions::Offer;
use super::transcript::Entry;
use super::{ModelSpec, Provider};
use crate::{Place, Problem, address, client};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5 * 60);

/// A turn can be tried again, so a connection may be kept for the next one while tools run.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Model {
    /// Its name in the configuration.
    pub(super) name: String,
    /// The media types that it takes, besides text.
    pub(super) files: Vec<String>,
    pub(super) timeout: Duration,
    pub(super) attempts: u32,
    spec: ModelSpec,
    url: Url,
    headers: HeaderMap,
    /// Built when first needed, because loading the root certificates takes time.
    route: OnceCell<Route>,
}

/// From genai, through the relay, to the provider.
struct Route {
    genai: genai::Client,
    relay: Relay,
    http: reqwest::Client,
}

/// All that a model is sent for one turn. A clone shares the entries.
#[derive(Clone)]
pub(super) struct Prompt {
    pub(super) system: String,
    pub(super) offer: Arc<Offer>,
    pub(super) entries: Vec<Arc<Entry>>,
}

impl Prompt {
    pub(super) fn push(&mut self, entry: Entry) {
        self.entries.push(Arc::new(entry));
    }
}

impl Model {
    pub(super) fn new(name: &str, mut spec: ModelSpec, place: &Place) -> Result<Self, Problem> {
        let key = spec.api_key.map(|key| key.trim().to_owned());
        spec.api_key = key.filter(|key| !key.is_empty());
        check(&spec, place)?;
        let defaults = spec.provider.file_types().map(str::to_owned);
        Ok(Self {
            name: name.to_owned(),
            files: spec.files.clone().unwrap_or_else(|| defaults.collect()),
            timeout: spec.timeout.map_or(DEFAULT_TIMEOUT, Into::into),
            attempts: spec.attempts.map_or(6, Into::into),
            url: url(&spec, place)?,
            headers: headers(&spec, place)?,
            route: OnceCell::new(),
            spec,
        })
    }

    pub(super) fn takes(&self, media_type: &str) -> bool {
        self.files
            .iter()
            .any(|taken| match taken.strip_suffix('*') {
                Some(kind) => media_type.starts_with(kind),
                None => taken == media_type,
            })
    }

    /// Says in the span of a turn who is asked, and how.
    pub(super) fn describe(&self, span: &mut Span) {
        let (operation, provider) = match self.spec.provider {
            Provider::OpenAi => ("chat", "openai"),
            Provider::Anthropic => ("chat", "anthropic"),
            Provider::Gemini => ("generate_content", "gcp.gemini"),
            Provider::Ollama => ("chat", "ollama"),
        };
        span.name(format_args!("{operation} {}", self.spec.model))
            .set("gen_ai.operation.name", operation)
            .set("gen_ai.provider.name", provider)
            .text("gen_ai.request.model", &self.spec.model)
            .set("gen_ai.request.stream", true)
            .server(self.url.host_str(), self.url.port_or_known_default());
        if let Some(temperature) = self.spec.temperature {
            span.set("gen_ai.request.temperature", temperature);
        }
        if let Some(most) = self.spec.max_tokens {
            span.count("gen_ai.request.max_tokens", most.get().into());
        }
    }

    /// Begins a turn. Of the `trace`'s fields the provider gets no baggage, which is the caller's.
    pub(super) async fn ask(
        &self,
        prompt: &Prompt,
        limit: usize,
        trace: Vec<(&str, String)>,
    ) -> Result<Incoming<'_>, Trouble> {
        let route = self.route.get_or_try_init(|| self.connect()).await;
        let route =
            route.map_err(|why| Trouble::new("no request can be made", Retry::No).with(why))?;
        let mut onward = route.http.post(self.url.clone());
        for (name, value) in trace.into_iter().filter(|(name, _)| *name != "baggage") {
            onward = onward.header(name, value);
        }
        let framer = Framer::new(self.spec.provider == Provider::Ollama, limit);
        let ticket = route
            .relay
            .order(onward.header(CONTENT_TYPE, "application/json"), framer);
        let request = self.request(prompt);
        let (options, frames) = reply::watched(self.options());
        let size = request::size(&request);
        let response =
            route
                .genai
                .exec_chat_stream(self.target(&ticket.url), request, Some(&options));
        Ok(Incoming::new(
            self,
            response.await?.stream,
            ticket,
            frames,
            size,
            limit,
        ))
    }

    /// It follows no redirect, which would carry a key in a header of its own to another host.
    async fn connect(&self) -> Result<Route, Box<dyn std::error::Error + Send + Sync>> {
        let http = client::builder(&self.url)
            .user_agent(concat!("crosstie/", env!("CARGO_PKG_VERSION")))
            .default_headers(self.headers.clone())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .redirect(reqwest::redirect::Policy::none());
        let to_relay = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        let to_relay = to_relay.pool_idle_timeout(IDLE_TIMEOUT).build()?;
        let genai = genai::Client::builder().with_reqwest(to_relay).build();
        Ok(Route {
            genai: genai.map_err(|error| error.to_string())?,
            http: http.build()?,
            relay: Relay::open().await?,
        })
    }

    /// With the address given whole, genai neither looks for a key nor needs one.
    fn target(&self, url: &str) -> ServiceTarget {
        let adapter = match self.spec.provider {
            Provider::OpenAi => AdapterKind::OpenAI,
            Provider::Anthropic => AdapterKind::Anthropic,
            Provider::Gemini => AdapterKind::Gemini,
            Provider::Ollama => AdapterKind::Ollama,
        };
        ServiceTarget {
            endpoint: Endpoint::from_static(self.spec.provider.base_url()),
            auth: AuthData::RequestOverride {
                url: url.into(),
                headers: genai::Headers::default(),
            },
            model: ModelIden::new(adapter, self.name_for_genai()),
        }
    }

    /// What tells this model's replies from another's.
    fn author(&self) -> String {
        let provider = self.spec.provider;
        format!("{provider:?} {}", self.spec.model)
    }
}

impl Provider {
    fn base_url(self) -> &'static str {
        match self {
            Self::OpenAi => "https://api.openai.com/v1/",
            Self::Anthropic => "https://api.anthropic.com/v1/",
            Self::Gemini => "https://generativelanguage.googleapis.com/v1beta/",
            Self::Ollama => "http://localhost:11434/",
        }
    }

    fn file_types(self) -> impl Iterator<Item = &'static str> {
        let types = match self {
            Self::OpenAi | Self::Anthropic => {
                "image/png image/jpeg image/webp image/gif application/pdf"
            }
            Self::Gemini => {
                "image/png image/jpeg image/webp image/heic image/heif application/pdf audio/* video/*"
            }
            Self::Ollama => "image/png image/jpeg image/webp",
        };
        types.split(' ')
    }
}

fn check(spec: &ModelSpec, place: &Place) -> Result<(), Problem> {
    let problem = |key: &str, message: &str| Problem::new(&place.key(key), message);
    let is_ollama = spec.provider == Provider::Ollama;
    let mut files = spec.files.iter().flatten();
    if spec.model.trim().is_empty() {
        Err(problem("model", "the model's name is empty"))
    } else if spec.api_key.is_none() && spec.base_url.is_none() && !is_ollama {
        let problem = Problem::new(place, "this provider needs an `api_key`").at_key();
        Err(problem.suggest("name the variable that holds it, as in `api_key: ${LLM_KEY}`"))
    } else if spec.timeout.is_some_and(|timeout| timeout.0.is_zero()) {
        Err(problem("timeout", "nothing can be done in no time"))
    } else if let Some(mode) = files.clone().find(|mode| !mode.contains('/')) {
        let problem = problem("files", &format!("`{mode}` is not a media type"));
        Err(problem.suggest("write one such as `application/pdf` or `image/*`"))
    } else if is_ollama && files.any(|mode| !mode.starts_with("image/")) {
        Err(problem("files", "Ollama takes only images"))
    } else if is_ollama && !spec.extra_body.is_empty() {
        let problem = problem(
            "extra_body",
            "`extra_body` cannot be sent to Ollama's own API",
        );
        Err(problem.suggest("use `provider: openai`, with a `base_url` that ends in /v1"))
    } else {
        Ok(())
    }
}

fn url(spec: &ModelSpec, place: &Place) -> Result<Url, Problem> {
    let default = spec.provider.base_url();
    let base = spec.base_url.as_deref().unwrap_or(default);
    let mut url = address::url(base, default, place).map_err(|problem| Problem {
        place: place.key("base_url"),
        ..problem
    })?;
    let base = url.path().trim_end_matches('/');
    // Anthropic's and Google's own clients take a base without the version, so people write one.
    let or = |version| if base.is_empty() { version } else { base };
    let path = match spec.provider {
        Provider::OpenAi => format!("{base}/chat/completions"),
        Provider::Anthropic => format!("{}/messages", or("/v1")),
        Provider::Gemini => {
            let model = spec.model.trim_start_matches("models/");
            format!("{}/models/{model}:streamGenerateContent", or("/v1beta"))
        }
        Provider::Ollama => format!("{base}/api/chat"),
    };
    url.set_path(&path);
    if spec.provider == Provider::Gemini {
        url.query_pairs_mut().append_pair("alt", "sse");
    }
    Ok(url)
}

fn headers(spec: &ModelSpec, place: &Place) -> Result<HeaderMap, Problem> {
    let mut headers: HeaderMap = address::headers(&spec.headers, "Crosstie", &[], place)?;
    if spec.provider == Provider::Anthropic {
        let version = HeaderValue::from_static("2023-06-01");
        headers.entry("anthropic-version").or_insert(version);
    }
    if let Some(key) = &spec.api_key {
        let (name, value) = match spec.provider {
            Provider::OpenAi | Provider::Ollama => (AUTHORIZATION, format!("Bearer {key}")),
            Provider::Anthropic => (HeaderName::from_static("x-api-key"), key.clone()),
            Provider::Gemini => (HeaderName::from_static("x-goog-api-key"), key.clone()),
        };
        let mut value = HeaderValue::try_from(value).map_err(|_| {
            Problem::new(
                &place.key("api_key"),
                "a key cannot hold a control character",
            )
            .at_key()
        })?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}
